/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/opening.h"
#include "perf/plan/plan.h"

/* A plan applied to one workload: its leases on counters, and the parts through which these add to
 * the series of the workload's target. */

typedef struct BoundCounter {
    Lease lease;
    Part part;
    EventReport report;
} BoundCounter;

typedef enum BindingState {
    BINDING_PREPARED, /* it holds its counters, but adds to no series yet */
    BINDING_CURRENT,  /* there is nothing to do but read it */
    BINDING_CHANGED,  /* something has happened to one of its counters */
    BINDING_UPDATED,  /* it has been seen to, but some counter may still have to be opened */
} BindingState;

typedef struct Binding Binding;
typedef TAILQ_HEAD(BindingList, Binding) BindingList;

/* The bindings of one source. Only those that are not current cost an update any work. */
typedef struct Bindings {
    Source *source;
    Budget *budget;
    BindingList all, unsettled;
    size_t shortfall; /* its share of the budget's unmet demand */
    bool has_paused;  /* since then, all hardware events show their enabled and running time */
} Bindings;

struct Binding {
    BindingState state;
    Counter **readers; /* one for each group; they are right only while it is current */
    size_t n_readers;
    TAILQ_ENTRY(Binding) link, unsettled_link;

    Bindings *list;
    const Plan *plan;
    Workload *workload;
    Series **series; /* its target's */
    ResourceUser user;
    size_t promised; /* descriptors, until it is first updated */
    size_t n_counters;
    Counter **counters;            /* for each event of its workload's kind, one for each place */
    BoundCounter bound_counters[]; /* in the same order */
};

/* Acquires what is missing of a target's series, which are plan->n_series. `target` is NULL for the
 * machine. A series whose name is taken stays missing, and fails only its event. */
int target_series_acquire(const Bindings *list, const Plan *plan, const Target *target,
                          Series **series);

/* Leases the counters, and sets descriptors aside for those that nobody had yet. With `must_fit`,
 * gives -EMFILE if there are too few. The plan must outlive it. */
int binding_new(Bindings *list, const Plan *plan, Workload *workload, bool must_fit, Binding **ret);

/* Has it add to these series from now on. They must outlive it. */
void binding_start(Binding *binding, Series **series);

/* Takes NULL. */
void binding_free(Binding *binding);

/* One for each of the event's places. */
Counter *const *binding_counters_of(const Binding *binding, const PlannedEvent *event);

void binding_read(Binding *binding);

/* Reads those that are open and have yet to run. */
void binding_read_unproven(Binding *binding);
/* Gives the counters that are lost or have failed another try. */
void binding_retry(Binding *binding);

/* For a process or a thread, after a scan. */
void binding_check_progress(Binding *binding);

/* Has all of them follow a pause, or its end, in the next update. */
void bindings_follow_pause(Bindings *list);

/* Updates the counters that have news, has those opened that are wanted, and reports on their
 * events. Returns whether all have been tried. */
bool bindings_update(Bindings *list);

/* Reports the failure in the state that it has for this event. */
void report_event_failure(EventReport *report, const PlannedEvent *event, Failure *failure);
Failure *explain_taken_name(const PlannedEvent *event);
