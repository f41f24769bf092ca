/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/binding.h"
#include "sampler/skipped.h"

/* The workloads that a source counts, each with its binding, and the targets that they feed. */

typedef struct Target Target;

typedef struct Instance {
    TAILQ_ENTRY(Instance) link;
    Binding *binding, *next;
    Target *target;
    uint64_t pass; /* the last in which it was chosen */
    IndexKey key;
    char text[];
} Instance;

typedef struct Roster {
    Source *source;
    TAILQ_HEAD(, Instance) instances;
    TAILQ_HEAD(, Target) lingering; /* the oldest first */
    Index by_key, targets;
    uint64_t pass;
    size_t n_chosen; /* targets, in this pass */
    size_t promised; /* descriptors for bindings that have not been opened yet */
    Skipped skipped;
} Roster;

void roster_init(Roster *roster, Source *source);
void roster_done(Roster *roster);

/* Binds the scan's new workloads, as far as max_targets, the budget and the limit on series
 * allow. With `rebind`, the plan is a new one and the old workloads are bound to it too. On failure
 * nothing has changed. */
int roster_prepare(Roster *roster, const Plan *plan, const TargetScan *scan, Budget *budget,
                   bool rebind, const Round *round);
/* Lets go of what the scan no longer had. `plan` is NULL unless it is a new one. True if anything
 * has changed. */
bool roster_commit(Roster *roster, const Plan *plan, const Round *round);

#define ROSTER_FOREACH(instance, roster)                                   \
    for (Instance *instance = TAILQ_FIRST(&(roster)->instances); instance; \
         instance = TAILQ_NEXT(instance, link))
