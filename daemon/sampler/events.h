/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "metrics/store.h"

/* The state of a section's events, as the log, /api/collectors and pmud_event_failed show it. An
 * event may stand on many counters, so each casts a vote and the worst one wins. */

typedef enum EventState {
    EVENT_UNKNOWN,
    EVENT_IDLE,   /* no target matches */
    EVENT_ABSENT, /* a default event whose hardware this machine lacks: not a failure */
    EVENT_PAUSED,
    EVENT_COUNTING,
    EVENT_STARTING,
    EVENT_FAILED,
} EventState;

typedef struct Verdict {
    EventState state;
    Failure *failure;
    bool counts; /* somewhere, if not everywhere */
} Verdict;

typedef struct EventTable EventTable;

typedef struct EventStatus {
    EventTable *table;
    unsigned references;
    Verdict verdict, votes;
    Input failed_metric;
    TAILQ_ENTRY(EventStatus) link;
    IndexKey key;
    char name[];
} EventStatus;

struct EventTable {
    const char *section;
    Store *store;
    Index index;
    TAILQ_HEAD(, EventStatus) list;
};

void event_table_init(EventTable *table, const char *section, Store *store);

/* NULL when memory runs out. */
EventStatus *event_acquire(EventTable *table, const char *name);
/* Takes NULL. */
void event_release(EventStatus *status);

void event_vote(EventStatus *status, EventState state, Failure *failure);
/* Of an event that is not counted: absent if it is optional and the machine lacks it. */
EventState event_state_after(const Failure *failure, bool optional);

/* Counts the votes of each event that has any, and logs what changed. */
void event_table_decide(EventTable *table);

/* Attaches an event's enabled and running time, in nanoseconds. `labels` are those of its target
 * and device. On failure, the first may be attached. */
int event_times_attach(Input *enabled, Input *running, const EventTable *table, const char *event,
                       const char *labels, bool transient);

const char *event_state_name(EventState state);
