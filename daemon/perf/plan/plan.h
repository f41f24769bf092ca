/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/charge.h"
#include "metrics/formula.h"
#include "perf/plan/driver.h"

/* What a discovery found that a section should count. */

struct Need {
    ResourceRequest request; /* its texts follow the struct */
    bool of_counters;        /* a pause gives it back with them */
    Lease lease;             /* held while the plan is in force */
};

/* An implied group's number is the first of these, its EXCLUDE bits, and some of the second. */
#define IMPLIED_GROUPS (UINT_MAX / 2)
#define IMPLIED_GROUPS_STEP 64
/* The groups that are made to fit the counters are numbered from here, above the written ones. */
#define FITTED_GROUPS (IMPLIED_GROUPS / 2)

/* A metric that is worked out from some of the plan's events. */
typedef struct PlannedFormula {
    Formula formula;
    char *name;
    Label *labels;
    bool in_total;         /* it has one series of each output, whatever `per` is */
    EventReport report;    /* open while the plan is in force */
    const CpuMap *cpu_map; /* of all its events, unless it is in total */
    bool is_by_target;
    size_t n_calculations; /* for each target; 0 if one of its events has failed */
} PlannedFormula;

typedef struct PlannedEvent {
    char *name;         /* in the log, the API and the `event` label; several may share it */
    bool optional;      /* a default: its absence is no failure */
    bool absent;        /* its failure is none, whatever the reason */
    EventReport report; /* open while the plan is in force */
    Failure *failure;   /* if set, nothing below is */

    char *metric, *help, *unit;
    char *title; /* see Draft; may be NULL */
    double scale;
    Quantity quantity;
    Label *labels;
    size_t first_series; /* among a target's: its two times, then one for each sum of its CPU map */
    EventCode *code;
    const Need *need;
    const CpuMap *cpu_map;
    WorkloadKind scope; /* what it is opened for */
    bool is_charged;    /* it is opened for the machine, and BPF divides it among the targets */
    PlannedFormula *formula; /* that it is an input of, instead of being served; or NULL */
    unsigned input;
    bool is_repeat;       /* see EventSpec */
    bool is_unattributed; /* it counts the hits of a tracepoint that belong to no target */

    /* The members of an explicit group are neighbours, and have one CPU map. */
    size_t group_size; /* in its first member; else 0 */
    char *group_key;   /* in each member */

    /* Only while planning. */
    const EventSpec *written;
    const Collector *collector;
    unsigned group; /* the written one, or from IMPLIED_GROUPS on that of its role; else 0 */
    GroupRole role;
    EventCode *in_interrupts; /* the same tracepoint, for the hits that its own filter leaves out */
    char *matched; /* what a glob stood for; events with the same are the parts of one sum */
    uint64_t pmu_identity;
    bool fails_if_alone; /* its failure counts only if no other event has this name */
} PlannedEvent;

typedef struct Plan {
    unsigned references; /* one thread at a time holds them */
    uint64_t digest;     /* the same for two plans of one section that count the same */
    PlannedEvent *events;
    size_t n_events;
    size_t n_series; /* of one target */
    PlannedFormula **formulas;
    size_t n_formulas;
    CpuMap **cpu_maps;
    size_t n_cpu_maps;
    Need **needs;
    size_t n_needs;
    Watch *watches;
    size_t n_watches;
    WorkloadKind charged_kind; /* WORKLOAD_MACHINE unless some of its events are charged */
    ChargeSizes charge_sizes;
    const CounterOps *ops; /* if some of its events have them */

    /* While a worker asks the watches. The job has a reference. */
    Job job;
    Source *source;
    Config *config; /* NULL at other times */
    bool has_changed;
} Plan;

/* It is opened but not served: a leader that was not written, or the event for the whole machine by
 * which a plan for cgroups notices CPUs that were offline. */
static inline bool is_hidden(const PlannedEvent *event) {
    return !event->metric && !event->failure;
}

/* Whether each target has series of its own for it. */
static inline bool is_by_target(const PlannedEvent *event) {
    return event->scope != WORKLOAD_MACHINE || event->is_charged;
}

DECLARE_REFERENCES(Plan, plan)

void planned_event_done(PlannedEvent *event);
void planned_formula_free(PlannedFormula *formula);

/* Drops the events from the n-th on. */
void plan_truncate(Plan *plan, size_t n);

/* Makes it a failed event. Takes a reference of its own. */
void planned_event_fail(PlannedEvent *event, Failure *failure);

/* Drops events that were named twice, fails those that clash, and forms the explicit groups. */
int plan_tidy(Plan *plan);

/* After the last change: lays out the series, and takes the digest. */
void plan_seal(Plan *plan);
