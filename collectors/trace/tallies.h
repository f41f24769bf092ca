/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/definition.h"
#include "metrics/accumulator.h"
#include "metrics/histogram.h"
#include "sampler/source.h"

/* The series of one metric. Each target has a sheet, and each sheet a tally for each key that it
 * has seen. Beyond max_keys of those in all, a sheet adds to its tally `other`. */

typedef struct Tally Tally;

typedef struct Sheet {
    Target *target; /* NULL for the machine */
    LIST_HEAD(, Tally) tallies;
    IndexKey key;
    LIST_ENTRY(Sheet) link;
} Sheet;

typedef struct Tallies {
    Source *source;
    Metric metric;
    char *name, *event, *help;
    char labels[FIELDS_MAX][WORD_MAX + 1];
    size_t n_labels;

    Index by_name, by_labels;
    LIST_HEAD(, Sheet) sheets;
    size_t n_keys;
    uint64_t generation; /* changes when tallies go, or more may be had */
    bool is_sum, are_shown;
} Tallies;

/* What has been taken from a row. */
typedef struct Observations {
    uint64_t count, sum;
    uint64_t bins[HISTOGRAM_BINS]; /* only of a histogram */
} Observations;

/* It must not move afterwards. Call tallies_done() whatever this returns. */
int tallies_init(Tallies *tallies, Source *source, const Definition *definition);
void tallies_done(Tallies *tallies);

/* For a definition with the same name and labels. If max_keys is now below the keys that there are,
 * all of them give up their places. */
void tallies_reconfigure(Tallies *tallies, const Definition *definition);

/* They are hidden at first, and whenever nothing is being counted. */
void tallies_show(Tallies *tallies, bool shown);

/* The target is NULL for the machine. Opening a sheet that is there does nothing, nor does closing
 * one that is not. Gives the errors of series_acquire(). */
int tallies_open_sheet(Tallies *tallies, Target *target);
void tallies_close_sheet(Tallies *tallies, const Target *target);
/* The machine's name is empty. NULL if there is none. */
Sheet *tallies_find_sheet(const Tallies *tallies, const char *name);

/* `values` are those of the labels, or NULL for `other` and where there are none. Returns 1 if it
 * has had to take `other` instead. */
int tallies_find(Tallies *tallies, Sheet *sheet, char *const *values, Tally **ret);

/* Returns how many of them there was no memory for. */
uint64_t tally_add(const Tallies *tallies, Tally *tally, const Observations *observations);
