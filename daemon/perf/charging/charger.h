/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/charging/cgroup_feed.h"
#include "perf/charging/column.h"
#include "perf/charging/owners.h"
#include "sampler/source.h"

/* The BPF programs as a shared resource. The charger has a worker load them, add blocks and list
 * cgroups. Its users are told when it has loaded, grown or failed. drain.h takes the counts out. */

typedef struct Attribution Attribution;

/* What the charger could not count. */
typedef enum Loss {
    LOSS_NO_SLOT,
    LOSS_NO_NAME,
    LOSS_NO_ROOM,
    N_LOSSES,
} Loss;

/* From an announcement to the drain that looks at it. */
#define DRAIN_DELAY (100 * MSEC)

typedef struct Charger {
    Resource resource;
    Config *config;
    ChargeSizes sizes;
    ChargePrograms *programs; /* NULL until they are loaded */
    Failure *failure;         /* of loading or growing */
    Owners owners;

    Columns columns;

    /* The attributions keep these. */
    LIST_HEAD(, Attribution) attributions;
    size_t n_prepared;   /* while a plan waits for its commit, no target may be added */
    uint64_t generation; /* changes with the attributions */
    uint64_t additions;  /* of accounts */

    bool doubts_names, doubts_rings; /* anyone may set these, to have the worker look again */

    /* charger.c keeps these. */
    CgroupRing *rings;    /* for each CPU */
    CpuSet ring_cpus;     /* those that were online at the last look, and got a ring */
    bool knows_processes; /* that were there before the programs */
    usec_t listed_at;     /* the cgroups; 0 if never */
    sd_event_source *timer, *news;
    WorkQueue *queue;
    struct ChargerJob *job;

    /* drain.c keeps these. */
    uint64_t drained_in; /* the round */
    usec_t due;
    bool lacks_names, has_starving;
    unsigned losses; /* a bit for each that there has been */
    uint64_t lost_seen;
    Series *lost_metrics[N_LOSSES];
} Charger;

int charger_lease(Lease *lease, Source *source, Config *config, ChargeSizes sizes);

/* Starts what the columns and attributions now need. With `retry`, even what has failed. */
void charger_update(Charger *charger, bool retry);
/* Whether it has all that it needs to count, or has failed. */
bool charger_is_settled(const Charger *charger);

/* The path of a cgroup that some other program has seen. NULL if it is not known yet, in which case
 * a worker looks for it, or if it was gone before it could be known. */
const char *charger_name_cgroup(Charger *charger, const OwnerKey *key, bool *ret_is_gone);
/* Tells the programs what a scan has found the processes to be called. */
void charger_name_processes(const Charger *charger, const TargetSet *targets);

static inline bool charger_is_short_of_slots(const Charger *charger) {
    return charger->owners.n_slots_used > charger->sizes.n_slots / 2;
}
