/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/worker.h"
#include "config/settings.h"
#include "sampler/resource.h"

/* A collector is a section type and the kinds of source that serve it.
 *
 * A source learns what to count from a discovery, which runs on a worker thread and makes a plan.
 * Start-up, a reload, a change of the machine and a retry all do the same: discovery, prepare the
 * new plan beside the old one, commit. Whatever both plans name is never let go of. */

#define PARTS_MAX 2

typedef struct Collector Collector;
typedef struct Section Section;
typedef struct SourceOps SourceOps;
typedef struct Check Check;

/* What the sampler lends to all sections. */
typedef struct Services {
    Workers *workers;
    Store store;
    Resources resources;
    const Collector *const *collectors; /* NULL-terminated */
    sd_event_source *timer;
    uint64_t rounds;
    bool paused;           /* sources give their hardware back in their next update() */
    size_t hardware_holds; /* whoever brings it to 0 sets the timer */
} Services;

/* What a discovery may look at. */
typedef struct Discovery {
    const Config *config;
    const SectionConfig *section;
    const Collector *const *collectors;
    Strings notes;       /* for the operator: what was left out on purpose */
    const char *pattern; /* of a listing; may be NULL */
} Discovery;

/* Adds a note, unless it is there already. */
int discovery_note(Discovery *discovery, const char *format, ...) PRINTF(2);

/* One pass over the sections that are to be read. */
typedef struct Round {
    uint64_t id;
    usec_t now;
    bool tick; /* it ends a timer interval */
} Round;

static inline Round round_new(Services *services) {
    return (Round){.id = ++services->rounds, .now = now_usec()};
}

/* Starts a source's own struct. */
typedef struct Source {
    const SourceOps *ops;
    const void *driver;
    Section *section;
    MetricOwner metrics;
    ResourceUser user; /* its notify() brings about an update() */
    bool needs_update;
    usec_t next_poll;

    /* The source keeps these. */
    bool settled; /* all of its plan has been tried, and sampled once */
    usec_t sampled_at;
    usec_t poll_interval;  /* 0: never */
    usec_t sampling_since; /* 0 unless a read is under way on a worker */
} Source;

static inline Source *source_of(ResourceUser *user) {
    return CONTAINER_OF(user, Source, user);
}

struct SourceOps {
    size_t size; /* of the struct that starts with the Source; it is allocated zeroed */

    /* Refuses what is wrong on every machine. No I/O. Optional. */
    int (*check)(const void *driver, Check *check);
    /* Adds the events that this machine offers. Optional. */
    int (*list)(const void *driver, Discovery *discovery, Strings *events);

    /* On a worker thread. What fails for one event goes into the plan, not into the result.
     * Optional. */
    int (*discovery)(const void *driver, Discovery *discovery, void **ret_plan);
    void (*free_plan)(void *plan); /* not needed if the discovery leaves the plan NULL */

    /* Takes the plan and acquires what it needs. On failure the old plan goes on unharmed. */
    int (*prepare)(Source *source, void *plan, const Round *round);
    /* Follows a successful prepare() before anything else: lets go of the old plan. */
    void (*commit)(Source *source, const Round *round);

    /* Starts what can be started, and votes on the state of its events. */
    void (*update)(Source *source, const Round *round);
    /* Reads, and calls source_sampled() when the values are in: now, or later from a job. */
    void (*sample)(Source *source, const Round *round);
    /* Every poll_interval, whatever the section's own interval is. */
    void (*poll)(Source *source, const Round *round);
    void (*done)(Source *source);
};

typedef struct Part {
    const SourceOps *ops;
    const void *driver; /* tells the ops what is peculiar to this collector */
} Part;

struct Collector {
    SectionType type;
    Part parts[PARTS_MAX];
};

static inline const Collector *collector_of(const SectionConfig *section) {
    return (const Collector *)section->type;
}

static inline size_t collector_n_parts(const Collector *collector) {
    size_t n = 0;

    while (n < PARTS_MAX && collector->parts[n].ops)
        n++;
    return n;
}
