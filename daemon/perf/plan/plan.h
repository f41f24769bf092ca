/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/cpu_map.h"
#include "perf/plan/driver.h"
#include "sampler/check.h"
#include "targets/workload.h"

/* What a discovery found that a section should count. */

struct Need {
    ResourceRequest request; /* its texts follow the struct */
    bool of_counters;        /* a pause gives it back with them */
    Lease lease;             /* held while the plan is in force */
};

typedef struct PlannedEvent {
    char *name;            /* in the log, the API and the `event` label; several may share it */
    bool optional;         /* a default: its absence is no failure */
    bool absent;           /* its failure is none, whatever the reason */
    Failure *failure;      /* if set, nothing below is */
    bool failure_if_alone; /* the failure counts only if no other event has this name */

    char *metric, *help, *unit;
    char *title; /* see Draft; may be NULL */
    const Need *need;
    double scale;
    char *labels;
    EventCode *code;
    const CpuMap *cpu_map;
    WorkloadKind scope; /* what it is opened for */
    char *lineage;      /* events that have the same are the parts of one sum; kept if it fails */
    unsigned age;       /* of a probe, how many versions of its file have come since */

    /* The members of an explicit group are neighbours, and have one cpu_map. */
    size_t group_size; /* in its first member; else 0 */
    char *group_key;   /* in each member */

    /* Only while planning. */
    const EventSpec *written;
    uint64_t pmu_identity;
} PlannedEvent;

typedef struct Plan {
    PlannedEvent *events;
    size_t n_events;
    CpuMap **cpu_maps;
    size_t n_cpu_maps;
    Need **needs;
    size_t n_needs;
    bool takes_turns;
    unsigned kinds; /* KIND_BITs of the events' scopes */
    TargetScan scan;

    ProbedFile **files;
    size_t n_files;
    uint64_t *unused_versions; /* of old files: no process maps them any more */
    size_t n_unused_versions;
    const CpuMap *plain_cpu_map; /* where probes go */
    WorkloadKind uninherited_scope;
} Plan;

/* A plan for cgroups has one event for the whole machine, to notice CPUs that were offline. */
static inline bool is_sentinel(const PlannedEvent *event) {
    return !event->metric && !event->failure;
}

/* Takes over the old plan's probes in files that have been replaced. */
int plan_succeed(Plan *plan, const Plan *old);

/* These four are the perf source's check, list, discovery and free_plan. */
int plan_check(const void *driver, Check *check);
int plan_list(const void *driver, Discovery *discovery, Strings *events);
int plan_discover(const void *driver, Discovery *discovery, void **ret_plan);
void plan_free(void *userdata);

/* For the files that make plans. */

/* The events that a section names, or its collector's defaults. */
int section_specs(const PerfDriver *driver, const SectionConfig *section, EventSpecs *specs,
                  Error *error);

/* For the caller to free. `name` stands in for the family's, unless it is NULL. */
char *event_metric_name(const PerfDriver *driver, const SectionConfig *section,
                        const EventSpec *spec, const char *name, const char *unit);

/* The collector that should count an event, which is `own` if that will do; or NULL. */
const Collector *event_home(const Collector *const *collectors, const Collector *own,
                            const EventSpec *spec);

/* Makes it a failed event. Takes a reference of its own. */
void planned_event_fail(PlannedEvent *event, Failure *failure);
void planned_event_done(PlannedEvent *event);

/* Drops events that were named twice, fails those that clash, and forms the explicit groups. */
int plan_tidy(Plan *plan);
