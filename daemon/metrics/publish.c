/* SPDX-License-Identifier: MIT */
#include "metrics/publish.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "metrics/naming.h"

/* The store is walked twice: without memory, to find the sizes, and then to fill it. */
typedef struct Writer {
    SnapshotHeader used;
    Layout layout;
    Series **series;
    Buffer scratch;
} Writer;

static uint32_t put_string(Writer *writer, const char *text, size_t length) {
    uint32_t offset = (uint32_t)writer->used.strings_size;

    if (length == 0)
        return 0;
    if (writer->layout.memory)
        memcpy(writer->layout.strings + offset, text, length);
    writer->used.strings_size += length + 1;
    return offset;
}

static uint32_t put_text(Writer *writer, const char *text) {
    writer->scratch.length = 0;
    append_utf8(&writer->scratch, or_empty(text));
    return put_string(writer, writer->scratch.data, writer->scratch.length);
}

static void put_family(IndexKey *key, void *userdata) {
    const Family *family = CONTAINER_OF(key, Family, key);
    Writer *writer = userdata;
    Series *series;

    if (family->n_attached == 0)
        return;

    SnapshotFamily entry = {.type = family->type,
                            .first_series = writer->used.n_series,
                            .n_series = (uint32_t)family->n_attached};
    entry.name = put_text(writer, family->name);
    entry.help = put_text(writer, family->help);
    entry.unit = put_text(writer, family->unit);
    entry.event = put_text(writer, family->event);
    entry.collector = put_text(writer, family->owner ? family->owner->collector : NULL);
    entry.section = put_text(writer, family->owner ? family->owner->section : NULL);
    if (writer->layout.memory)
        writer->layout.families[writer->used.n_families] = entry;
    writer->used.n_families++;

    TAILQ_FOREACH(series, &family->series, link) {
        if (!series_is_attached(series))
            continue;

        LabelSet *set = label_set_of(series);
        SnapshotSeries labels = {set->offset, (uint32_t)strlen(set->text)};
        if (set->offset == 0)
            labels.labels = set->offset = put_string(writer, set->text, labels.labels_length);
        if (writer->layout.memory) {
            writer->layout.series[writer->used.n_series] = labels;
            writer->series[writer->used.n_series] = series;
        }
        writer->used.n_series++;
    }
}

static void forget_offset(IndexKey *key, void *userdata) {
    CONTAINER_OF(key, LabelSet, key)->offset = 0;
}

static int walk(Writer *writer, const Store *store, const Config *config) {
    writer->used = (SnapshotHeader){.strings_size = 1, .sections = 1};
    FOREACH(section, config->sections, config->n_sections)
        put_text(writer, section->name);
    writer->used.strings_size++;
    index_walk(&store->label_sets, forget_offset, NULL);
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
        CLEANUP(publication_done) Publication next = PUBLICATION_INIT;

        int r = build(&next, store, config);
        if (r < 0)
            return r;
        next.generation = publication->generation + 1;
        next = TAKE(*publication, next);
        store->layout_changed = false;
    }
    for (size_t i = 0; i < publication->layout.header.n_series; i++)
        publication->layout.values[i] = series_value(publication->series[i]);
    return 0;
}

void publication_done(Publication *publication) {
    layout_unmap(&publication->layout);
    closep(&publication->fd);
    free(TAKE_PTR(publication->series));
}
