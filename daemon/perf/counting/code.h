/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/accumulator.h"
#include "perf/event/encoding.h"
#include "perf/probe/probed_file.h"

/* How an event takes part in reads. */
typedef enum Sharing {
    SHARING_MULTIPLEXED, /* it can lose its counter, so it is read alone and scaled */
    SHARING_SOFTWARE,    /* batched with any other software event of its CPU and target */
    SHARING_PMU,         /* batched with events of its own PMU, which has a counter for each */
} Sharing;

typedef struct CounterOps CounterOps;

/* What a collector decides about how an event is opened and read. */
typedef struct EventTraits {
    Encoding encoding;
    unsigned exclude;
    bool avoid_guests; /* set exclude_guest too, if the PMU takes it */
    bool no_pmu;       /* sysfs shows no PMU that could count it, which explains a failure */
    bool gauge;
    bool adds_level; /* of a gauge: each read adds the level to the count */
    Sharing sharing;
    bool restarts;      /* a fall of its count is a new start from 0, and no fault */
    bool never_inherit; /* the kernel would check the target's own rights in each of its forks */
    bool exclusive;     /* it needs what a counter that is being closed may still hold */
    bool pinned;
    unsigned batch_max; /* of its PMU's events in one read; 0 if only the kernel limits them */
    /* Optional: the cause of a refusal that is peculiar to the PMU, or NULL. Not asked if pmud's
     * own privileges explain it. */
    Failure *(*explain)(int error);

    /* Optional: for a PMU whose counters its collector has to hand out itself. */
    const CounterOps *ops;

    /* An EventCode has copies of these. */
    void *ops_data; /* tells the ops about the device */
    size_t ops_data_size;
    char *filter;
    char *fields;     /* those that the filter could name, for its failure; may be NULL */
    char *symbol;     /* of a kprobe; config2 may have its address, which then decides */
    ProbedFile *file; /* of a uprobe */
} EventTraits;

/* All that opening an event takes but its CPU and target. Unchanging; one thread at a time holds
 * the references. */
typedef struct EventCode {
    unsigned references;
    EventTraits traits;
    char *name; /* with the PMU's, if the event's own does not tell */
    bool names_pmu;
    char *key; /* the same for codes that count the same */
} EventCode;

/* NULL when memory runs out. */
EventCode *event_code_new(const char *name, const char *pmu, const EventTraits *traits,
                          uint64_t pmu_identity);
DECLARE_REFERENCES(EventCode, event_code)

/* Whether a pause gives it back. */
static inline bool event_code_is_hardware(const EventCode *code) {
    return code->traits.sharing != SHARING_SOFTWARE;
}

/* Whether the last close waits for a grace period of the kernel: some 50 ms. */
bool event_code_closes_slowly(const EventCode *code);
