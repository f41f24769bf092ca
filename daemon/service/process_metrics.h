/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "metrics/store.h"

/* pmud_build_info, the count of lost log lines, and the standard process_* metrics. CPU time and
 * memory are the sum of the sampler's and the web process's; descriptors are the sampler's, which
 * holds the counters. */

/* Start from {0}. */
typedef struct ProcessMetrics {
    Series *series[8];
    usec_t next_update;
} ProcessMetrics;

int process_metrics_init(ProcessMetrics *metrics, Store *store);

/* `web` is 0 if there is no such process now. */
void process_metrics_update(ProcessMetrics *metrics, pid_t web);
void process_metrics_done(ProcessMetrics *metrics);
