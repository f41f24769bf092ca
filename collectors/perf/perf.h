/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/driver.h"

/* Adds what is known of how the draft's PMU counts. All of the collector's events go through it, so
 * that those of several metrics share their counters. */
void perf_complete(Draft *draft);
