/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/store.h"

/* The highest rate of a counter in a window, and a histogram of all its rates: one of each for
 * every target and device, summed over CPUs and PMUs. */

/* After the counter's name. */
#define PEAK_SUFFIX "_peak_per_second"
#define RATES_SUFFIX "_per_second"

typedef struct Peak Peak;
typedef struct PeakPart PeakPart;

/* Start from {0}. */
typedef struct Peaks {
    Index index;
    TAILQ_HEAD(, Peak) list;
    PeakPart *parts;
    size_t n_parts;
    usec_t window;
} Peaks;

/* Follows the families' series, which must stay as they are until it is bound again. What it has
 * seen of the same series before is kept. */
int peaks_bind(Peaks *peaks, Family *const *families, size_t n_families, MetricOwner *owner,
               usec_t window);
/* Takes in the interval that the owner has just ended. */
void peaks_tick(Peaks *peaks, const MetricOwner *clock);
/* Hides those whose counter is hidden. */
void peaks_show(Peaks *peaks, usec_t now);
void peaks_done(Peaks *peaks);
