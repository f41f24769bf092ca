/* SPDX-License-Identifier: MIT */
#include "metrics/publish.h"

#include <sys/mman.h>

#include "base/file.h"
#include "metrics/histogram.h"

/* The store is walked twice: without memory, to find the sizes, and then to fill it. */
typedef struct Writer {
    SnapshotHeader used;
    Layout layout;
    Series **series;
    Buffer scratch;
} Writer;

/* Adds a text even if it is empty, as a row of texts needs. */
static uint32_t put_in_row(Writer *writer, const char *text) {
    uint32_t offset = (uint32_t)writer->used.strings_size;

    writer->scratch.length = 0;
    buffer_add_utf8(&writer->scratch, text);
    if (writer->layout.memory && writer->scratch.length > 0 && !writer->scratch.failed)
        memcpy(writer->layout.strings + offset, writer->scratch.data, writer->scratch.length);
    writer->used.strings_size += writer->scratch.length + 1;
    return offset;
}

static uint32_t put_text(Writer *writer, const char *text) {
    return text && text[0] ? put_in_row(writer, text) : 0;
}

static void put_label_set(IndexKey *key, void *userdata) {
    LabelSet *set = CONTAINER_OF(key, LabelSet, key);
    Writer *writer = userdata;

    if (set->n_served == 0)
        return;
    set->number = writer->used.n_label_sets++;
    if (writer->layout.memory)
        writer->layout.label_sets[set->number] = (uint32_t)writer->used.strings_size;
    LABELS_FOREACH(label, set->labels) {
        put_in_row(writer, label->name);
        put_in_row(writer, label->value);
    }
    put_in_row(writer, "");
}

static uint32_t put_name(Writer *writer, const Family *family) {
    AUTO_FREE char *shorter =
        family->has_namesake ? strndup(family->name, family_name_length(family)) : NULL;

    writer->scratch.failed |= family->has_namesake && !shorter;
    return put_text(writer, shorter ? shorter : family->name);
}

static void put_family(IndexKey *key, void *userdata) {
    const Family *family = CONTAINER_OF(key, Family, key);
    Writer *writer = userdata;

    if (family->n_served == 0 || family->is_internal)
        return;
    SnapshotFamily entry = {.type = (uint16_t)family->type,
                            .has_namesake = family->has_namesake,
                            .first_series = writer->used.n_series,
                            .n_series = (uint32_t)family->n_served,
                            .first_value = writer->used.n_values,
                            .buckets = family->buckets,
                            .bins_per_series =
                                family->buckets.native ? family->bins.n : family->buckets.n,
                            .first_bin = writer->used.n_bins};
    if (family->bins.n > 0)
        entry.lowest_index =
            histogram_bucket_index(TAILQ_FIRST(&family->served)->scale, family->bins.first);
    entry.name = put_name(writer, family);
    entry.help = put_text(writer, family->help);
    entry.unit = put_text(writer, family->unit);
    entry.event = put_text(writer, family->event);
    entry.collector = put_text(writer, family->owner ? family->owner->collector : NULL);
    entry.section = put_text(writer, family->owner ? family->owner->section : NULL);
    if (writer->layout.memory) {
        size_t i = entry.first_series;

        writer->layout.families[writer->used.n_families] = entry;
        TAILQ_EACH(series, &family->served, link) {
            writer->layout.series[i] = series->label_set->number;
            writer->layout.starts[i] = series->started_at;
            writer->series[i++] = series;
        }
    }
    writer->used.n_families++;
    writer->used.n_bins += entry.n_series * entry.bins_per_series;
    writer->used.n_series += entry.n_series;
    writer->used.n_values += entry.n_series * (uint32_t)values_per_series(family->buckets);
}

static int walk(Writer *writer, const Store *store, const Config *config) {
    writer->used = (SnapshotHeader){.strings_size = 1, .sections = 1};
    FOREACH(section, config->sections, config->n_sections)
        put_in_row(writer, section->name);
    put_in_row(writer, "");
    index_walk(&store->label_sets, put_label_set, writer);
    index_walk(&store->families, put_family, writer);

    bool failed = writer->scratch.failed;
    buffer_done(&writer->scratch);
    return failed ? -ENOMEM : writer->used.strings_size > UINT32_MAX ? -EFBIG : 0;
}

static int build(Publication *next, const Store *store, const Config *config) {
    Writer writer = {0};

    int r = walk(&writer, store, config);
    if (r < 0)
        return r;
    next->series = calloc(writer.used.n_series + 1, sizeof(Series *));
    if (!next->series)
        return -ENOMEM;
    next->fd = memfd_create("pmud-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (next->fd < 0 || ftruncate(next->fd, (off_t)layout_size(writer.used)) < 0)
        return -errno;
    r = write_all(next->fd, &writer.used, sizeof(writer.used));
    if (r >= 0)
        r = layout_map(next->fd, true, &next->layout);
    if (r < 0)
        return r;
    if (fcntl(next->fd, F_ADD_SEALS,
              F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) < 0)
        return -errno;

    writer.layout = next->layout;
    writer.series = next->series;
    return walk(&writer, store, config);
}

int publish(Publication *publication, Store *store, const Config *config) {
    if (store->layout_changed || publication->fd < 0) {
        /* The old file goes first, since there may be no memory for both. */
        publication_done(publication);
        publication->generation++;
        int r = build(publication, store, config);
        if (r < 0) {
            publication_done(publication);
            return r;
        }
        store->layout_changed = false;
    }

    SnapshotValue *value = publication->layout.values;
    uint64_t *bins = publication->layout.bins;
    size_t n = publication->layout.header.n_series;
    FOREACH(series, publication->series, n) {
        series_prefetch_ahead(series, publication->series + n);
        series_read(*series, value);
        value += series_n_values(*series);
        bins += series_read_bins(*series, bins);
    }
    return 0;
}

void publication_done(Publication *publication) {
    layout_unmap(&publication->layout);
    closep(&publication->fd);
    free(TAKE_PTR(publication->series));
}
