/* SPDX-License-Identifier: MIT */
#include "metrics/samples.h"

#include "metrics/naming.h"

typedef struct SampleTableEntry {
    NamedSample name;
    Accumulator accumulator;
    Part part;
    bool listed; /* in the list that is being taken in */
    IndexKey key;
    LIST_ENTRY(SampleTableEntry) link;
} Entry;

void sample_list_add(SampleList *list, const Metric *metric, const Label *labels, Sample sample) {
    AUTO_FREE Label *copy = labels_copy(labels);
    NamedSample *item = copy ? APPEND(list->items, list->n) : NULL;

    if (item)
        *item = (NamedSample){metric, TAKE_PTR(copy), sample, list->from_zero};
    else
        list->incomplete = true;
}

void sample_list_done(SampleList *list) {
    FOREACH(item, list->items, list->n)
        free(item->labels);
    free(list->items);
    *list = (SampleList){0};
}

static int compare_names(const void *a, const void *b) {
    const NamedSample *x = ((const IndexKey *)a)->data, *y = ((const IndexKey *)b)->data;
    int order = strcmp(x->metric->name, y->metric->name);

    return order != 0 ? order : labels_compare(x->labels, y->labels);
}

void sample_table_init(SampleTable *table, Store *store, MetricOwner *owner) {
    *table = (SampleTable){store, owner, .index.compare = compare_names};
}

static int acquire_series(const SampleTable *table, const NamedSample *item, Series **ret) {
    Metric metric = *item->metric;
    AUTO_FREE char *name = NULL;

    if (table->owner) {
        name = metric_name(table->owner->section, metric.name, metric.unit);
        metric.event = metric.event ? metric.event : metric.name;
        metric.name = name;
    }
    return metric.name ? series_acquire(table->store, table->owner, &metric, item->labels, ret)
                       : -ENOMEM;
}

static int entry_new(SampleTable *table, const NamedSample *item, Entry **ret) {
    AUTO_FREE Entry *entry = malloc(sizeof(Entry));
    Series *series = NULL;

    int r = entry ? acquire_series(table, item, &series) : -ENOMEM;
    if (r < 0)
        return r;
    if (item->from_zero)
        series_backdate(series);
    *entry = (Entry){.name = {item->metric, series->label_set->labels},
                     .accumulator = {.scaled = true, .gauge = item->metric->type == METRIC_GAUGE},
                     .part.series = series,
                     .key.data = &entry->name};
    if (index_add(&table->index, &entry->key) < 0) {
        series_release(&series);
        return -ENOMEM;
    }
    part_connect(&entry->part, &entry->accumulator);
    LIST_INSERT_HEAD(&table->entries, entry, link);
    *ret = TAKE_PTR(entry);
    return 0;
}

static void entry_free(SampleTable *table, Entry *entry) {
    index_remove(&table->index, &entry->key);
    LIST_REMOVE(entry, link);
    part_disconnect(&entry->part);
    series_release(&entry->part.series);
    free(entry);
}

int sample_table_update(SampleTable *table, const SampleList *list) {
    int result = list->incomplete ? -ENOMEM : 0;

    FOREACH(item, list->items, list->n) {
        Entry *entry = INDEX_FIND(&table->index, item, Entry, key);

        int r = entry ? 0 : entry_new(table, item, &entry);
        if (r < 0)
            result = r;
        else if (!entry->listed) {
            entry->listed = true;
            if (item->from_zero && !entry->accumulator.has_baseline)
                accumulator_add(&entry->accumulator,
                                &(Sample){SAMPLE_BASELINE, .identity = item->sample.identity});
            accumulator_add(&entry->accumulator, &item->sample);
        }
    }
    LIST_EACH_SAFE(entry, &table->entries, link) {
        if (entry->listed)
            entry->listed = false;
        else if (list->incomplete)
            accumulator_add(&entry->accumulator, &(Sample){SAMPLE_MISSED, .failed = true});
        else
            entry_free(table, entry);
    }
    return result;
}

void sample_table_end(SampleTable *table) {
    LIST_EACH_SAFE(entry, &table->entries, link)
        if (entry->accumulator.gauge)
            entry_free(table, entry);
        else
            accumulator_add(&entry->accumulator, &(Sample){SAMPLE_GAP});
}

void sample_table_done(SampleTable *table) {
    (void)sample_table_update(table, &(SampleList){0});
}
