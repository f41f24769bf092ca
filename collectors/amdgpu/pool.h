/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/counter.h"

/* A GPU has four counters for all users, and its driver cannot multiplex them: it zeroes a counter
 * whenever the kernel takes it off the CPU. So its events are pinned, lease a counter from the
 * GPU's pool, and get time slices by being read, closed and opened again.
 *
 * Opening one pinned event makes the kernel reschedule the others, and so zeroes them too. The time
 * around each open therefore counts as not measured, and is estimated like a wait. */

#define GPU_COUNTERS 4

/* An event's `ops_data` is its Card. A section's own settings are a usec_t: its time slice. */
extern const CounterOps gpu_pool_ops;

/* The default of `rotate`, and what the sections of other collectors go by. */
#define USUAL_TIME_SLICE_MS 250
