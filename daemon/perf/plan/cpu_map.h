/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/counter.h"
#include "perf/event/pmu.h"

/* Where an event is opened, and what its series there is labelled. For worker threads. */

/* Shared by the events of a plan that are opened alike. */
typedef struct CpuMap {
    char *key;
    Place *places;
    size_t n_places;
    unsigned n_sums; /* the series that they add to */
    Failure *failure;
} CpuMap;

/* The CPUs that a section may use. */
typedef struct CpuChoice {
    CpuSet online;
    CpuSet allowed; /* online, and either named by `cpus` or not to be left in peace */
    CpuSet quiet;
    bool named;
    bool follows_tasks; /* a counter may go wherever its task goes, isolated CPUs included */
    Failure *failure;
} CpuChoice;

/* Adds a note to the discovery if it leaves CPUs out unasked. `on_tasks` says that the counters of
 * processes are opened on them. */
int choose_cpus(Discovery *discovery, bool on_tasks, CpuChoice *ret);

/* What one counter covers, for PMUs of which the collector knows more than sysfs says. */
typedef enum Reach {
    REACH_AS_SYSFS_SAYS,
    REACH_CHIP,     /* each CPU of the cpumask reads one; labelled `chip` */
    REACH_CORE,     /* likewise; labelled `chip` and `core` */
    REACH_SIBLINGS, /* each thread of a core reads the core's, so only the first is asked */
    REACH_DEVICE,   /* there is only one, and any CPU can read it */
} Reach;

typedef struct PlaceRequest {
    const Pmu *pmu; /* NULL for events that every CPU has */
    bool per_package;
    Per per;
    Reach reach;
} PlaceRequest;

/* Fills in the places or the failure. */
int place_events(Discovery *discovery, const CpuChoice *choice, const PlaceRequest *request,
                 CpuMap *cpu_map);
void cpu_map_free(CpuMap *cpu_map);
