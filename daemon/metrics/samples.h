/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/accumulator.h"
#include "metrics/store.h"

/* For a source that finds out what it has each time that it reads, as from files. It lists its
 * samples by metric and labels, and a table keeps an accumulator and a series for each. */

typedef struct NamedSample {
    const Metric *metric; /* outlives the table */
    Label *labels;
    Sample sample;
    bool from_zero; /* if it is the first of its series, all of it counts */
} NamedSample;

/* Any thread may make one. Start from {0}. */
typedef struct SampleList {
    NamedSample *items;
    size_t n;
    bool incomplete; /* memory ran out */
    bool from_zero;  /* for the samples that are added from now on */
} SampleList;

/* Copies the labels. */
void sample_list_add(SampleList *list, const Metric *metric, const Label *labels, Sample sample);
void sample_list_done(SampleList *list);

typedef struct SampleTable {
    Store *store;
    MetricOwner *owner;
    Index index;
    LIST_HEAD(, SampleTableEntry) entries;
} SampleTable;

/* With an owner, a metric's name is only the EVENT of metric_name(). */
void sample_table_init(SampleTable *table, Store *store, MetricOwner *owner);

/* Accumulates the samples, and releases the series that the list no longer has. Returns the error
 * of a series that cannot be had, which costs only that one. An incomplete list gives -ENOMEM, and
 * hides the series that it lacks. */
int sample_table_update(SampleTable *table, const SampleList *list);
/* For counters that have ended. Their totals stay, and the levels go. */
void sample_table_end(SampleTable *table);
void sample_table_done(SampleTable *table);
