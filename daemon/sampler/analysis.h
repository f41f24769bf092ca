/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/derived.h"
#include "metrics/peaks.h"
#include "sampler/check.h"

/* What a section works out from its own series: `peaks` and `derived.NAME`. */

/* Start from {0}. */
typedef struct Analysis {
    MetricOwner metrics;
    Config *config;    /* that it was last bound under */
    uint64_t versions; /* of the sources' series, likewise */
    Derived *derived;
    size_t n_derived;
    Peaks peaks;
    Strings complaints; /* that have been logged under this configuration */
} Analysis;

/* After the section's parts have been checked. */
int analysis_check(Check *check);
/* `clock` is the owner that has just ended an interval, or NULL if only series have changed. */
void analysis_update(Section *section, const MetricOwner *clock);
void analysis_done(Analysis *analysis);
