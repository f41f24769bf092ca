/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/store.h"

/* The highest rate of a counter in a window, and a histogram of all its rates: one of each for
 * every target and device, summed over CPUs and PMUs. */

/* After the counter's name. */
#define PEAK_SUFFIX "_peak_per_second"
#define RATES_SUFFIX "_per_second"

typedef struct Peak Peak;

/* Start from the owner of the peaks' own series. */
typedef struct Peaks {
    MetricOwner *owner;
    LIST_HEAD(, Peak) list;
    usec_t window;
} Peaks;

/* Has a counter's series feed its peak. If that does not exist yet, it is made if `may_create`. */
int peaks_add_series(Peaks *peaks, Series *series, bool may_create);

/* Does nothing if it feeds none. A peak goes with its last series. */
void peaks_remove_series(Series *series);

/* Another length forgets what was seen in the old window. */
void peaks_set_window(Peaks *peaks, usec_t window);

/* Takes in the interval that a source has just ended. */
void peaks_end_interval(Peaks *peaks, const MetricOwner *source);

/* Hides the peaks whose counters have failed. */
void peaks_hide_failed(const MetricOwner *source);
