/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/derived.h"
#include "metrics/peaks.h"

/* What a section works out from its own series: `peaks` and `derived.NAME`. It follows these as
 * they come and go, one at a time. A new series whose peak or derived value does not fit is
 * refused, so a target has all of its series or none. */

#define ANALYSED_SOURCES_MAX 2

typedef struct Analysis {
    MetricOwner owner; /* of the peaks and the derived values */
    MetricOwner *sources[ANALYSED_SOURCES_MAX];
    size_t n_sources;

    Index inputs;
    Peaks peaks;
    Derived *derived;
    size_t n_derived;
    int error;          /* why some series that was there already lacks its peak or derived value */
    Strings complaints; /* that have been logged under this configuration */
} Analysis;

/* It must not move afterwards. */
void analysis_init(Analysis *analysis, const char *section, const char *collector);

/* The source must have no series yet, and must release them all before analysis_done(). */
void analysis_add_source(Analysis *analysis, MetricOwner *source);
void analysis_done(Analysis *analysis);

/* An event that is in several groups has a count in each. For each derived value, in their order,
 * this names the inputs that are to take another count than the served one, and that count. */
typedef struct OwnCounts {
    List *items;
    size_t n;
} OwnCounts;

void own_counts_done(OwnCounts *own_counts);

/* Applies the settings to the series that there are, and sets `error`. A peak that stays keeps what
 * it has seen. */
void analysis_configure(Analysis *analysis, const SectionConfig *settings,
                        const OwnCounts *own_counts);

/* After metric_owner_tick() of one of its sources. */
void analysis_end_interval(Analysis *analysis, const MetricOwner *source);

/* Hides what stands on a counter that has failed since the last tick. */
void analysis_hide_failed(const Analysis *analysis);

/* Logs, once, each input that no series has. */
void analysis_log_missing_inputs(Analysis *analysis);
