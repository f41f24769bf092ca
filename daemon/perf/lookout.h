/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"
#include "sampler/section.h"

/* Watches, from a worker, for what changes between discoveries: targets that come and go, and
 * probed files that are replaced or no longer run. Start from {0}. */

typedef struct LookJob LookJob;

typedef struct Lookout Lookout;
struct Lookout {
    LookJob *job;
    usec_t next_maps_at;
    uint64_t digest; /* of the last scan, if all of it is counted */
};

/* True if it need not see the same scan again. */
typedef bool (*ScanHandler)(Source *source, const TargetScan *scan);

bool plan_needs_lookout(const Plan *plan);

/* Does nothing while a look is under way. Asks for a discovery if a file calls for one. The plan
 * must stay until the look is over or cancelled. */
void lookout_start(Lookout *lookout, Source *source, Plan *plan, ScanHandler handler, usec_t now);
void lookout_cancel(Lookout *lookout);
