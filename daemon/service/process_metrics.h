/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "metrics/store.h"

/* pmud_build_info and the standard process_* metrics. CPU time and memory are the sum of the
 * sampler's and the web process's; descriptors are the sampler's, which holds the counters. */

typedef enum ProcessMetric {
    PROCESS_BUILD_INFO,
    PROCESS_CPU,
    PROCESS_RESIDENT,
    PROCESS_VIRTUAL,
    PROCESS_OPEN_FDS,
    PROCESS_MAX_FDS,
    PROCESS_START_TIME,
    N_PROCESS_METRICS,
} ProcessMetric;

typedef struct ProcessMetrics {
    Input inputs[N_PROCESS_METRICS];
    usec_t next_slow_update;
} ProcessMetrics;

int process_metrics_init(ProcessMetrics *metrics, Store *store);
/* `web` is 0 if there is no such process now. */
void process_metrics_update(ProcessMetrics *metrics, pid_t web);
void process_metrics_done(ProcessMetrics *metrics);
