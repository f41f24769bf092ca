/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/group.h"
#include "perf/counting/opening.h"
#include "perf/plan/plan.h"
#include "sampler/section.h"

/* A plan tied to one workload's counters on one side, and to series on the other. */

/* Carries one counter's accumulator into its series. */
typedef struct Feed {
    /* A short cut to a counter whose value tells all, as of the last report; else NULL. */
    Group *group;
    const Member *member;
    uint64_t carried;

    Lease lease;
    Reading seen;
    Input value;
    Input enabled, running; /* only for events that can lose their counter */
} Feed;

typedef struct Binding {
    Source *source;
    const Plan *plan;
    Workload *workload;
    WorkloadKind kind;
    size_t n_feeds;
    Feed feeds[]; /* for each event of its kind that has not failed, one for each place */
} Binding;

/* The plan must outlive it. */
int binding_new(Source *source, const Plan *plan, Workload *workload, const Round *round,
                Binding **ret);
/* Takes NULL. */
void binding_free(Binding *binding);
DEFINE_CLEANUP(Binding, binding_free)

/* The most descriptors that a binding takes. */
size_t binding_cost(const Plan *plan, const Workload *workload);

void binding_sample(Binding *binding, const Round *round);
/* The same but quicker. Not between the start of an update and its binding_report(). */
void binding_sample_changes(Binding *binding, const Round *round);
/* See group_expect_progress(). */
void binding_expect_progress(Binding *binding, uint64_t cpu_ticks, const Round *round);
/* Follows a pause, and offers its counters that are not open. */
void binding_open(Binding *binding, Opening *opening, const Round *round);

typedef struct Progress {
    bool pending; /* some counter has not been tried yet */
    bool lost;    /* some counter needs a discovery */
} Progress;

/* Shows or hides its series, and votes for each planned event in `statuses`. */
void binding_report(Binding *binding, EventStatus **statuses, Progress *progress);

void vote_failure(EventStatus *status, const PlannedEvent *event, Failure *failure);

/* Inputs that keep a target's series shown after the workloads that fed them have ended. */
typedef struct Keepsake {
    Input input;
    uint64_t origin; /* tells whether a later plan would make the same series */
} Keepsake;

typedef struct Keepsakes {
    Keepsake *items;
    size_t n;
} Keepsakes;

/* Hands over the inputs without which a series would disappear. */
void binding_bequeath(Binding *binding, Keepsakes *kept);
/* Drops those that the plan would not make; with NULL, all. */
void keepsakes_filter(Keepsakes *kept, const Plan *plan);
