/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/group.h"

/* A kernel counter: one event of one workload in one place. It is a shared resource, so sections
 * that name the same one hold one descriptor. Its accumulator outlives any reopening.
 *
 * Reading a counter only hands a sample to its accumulator. If there is more to do, its users are
 * told, and one of them calls counter_update(). */

typedef enum CounterState {
    COUNTER_WANTED,  /* to be opened at the next chance */
    COUNTER_WAITING, /* for one of its device's few counters; see CounterOps */
    COUNTER_PAUSED,
    COUNTER_OPENING,
    COUNTER_OPEN,
    COUNTER_LOST,   /* its CPU went offline, say; a discovery must tell where it belongs now */
    COUNTER_FAILED, /* until a discovery brings another try */
    COUNTER_ENDED,  /* its workload was gone before it could be opened */
} CounterState;

typedef struct Counter {
    Resource resource;
    CounterState state;
    unsigned losses; /* in a row, without counting in between */
    unsigned dips;   /* readings in a row that were below the last good one */
    int cpu;         /* -1: wherever its task runs */
    Group *group;    /* while it is opening or open */
    size_t member;
    EventCode *code;
    Failure *failure; /* stays through a retry, and may be set while it is open */
    Accumulator accumulator;
    Workload *workload;
    usec_t accounted_at; /* how far its enabled time has come, if it is paused or has ops */
    void *ops_state;
} Counter;

/* For a PMU that has a few counters and cannot multiplex them, so that its collector has to. */
struct CounterOps {
    /* Asks for one of them unless it has already, and leaves the counter wanted or waiting. */
    int (*acquire)(Counter *counter, const SectionConfig *section);
    /* Gives that back, or its place in the queue. With `for_good`, the counter is being freed. */
    void (*release)(Counter *counter, bool for_good);
    /* In place of accumulator_add(). */
    void (*add_sample)(Counter *counter, Sample sample);
    /* After each read of an open counter. */
    void (*update)(Counter *counter);
    /* Before and after a job that opens such counters. */
    void (*opening)(bool begins);
    /* These two are for the source of a section that has such counters. */
    usec_t (*poll_interval)(const SectionConfig *section);
    void (*poll)(Source *source, const Budget *budget);
};

/* Where an event is opened. */
typedef struct Place {
    int cpu;
    char name[32]; /* of the hardware, which may come to be read through another CPU: socket0 */
    Label *labels;
    unsigned sum; /* the same for places with the same labels; see CpuMap */
} Place;

/* The members of an explicit group have a `group_key`, and are shared only with its like. */
int counter_lease(Lease *lease, Resources *resources, ResourceUser *user, EventCode *code,
                  Workload *workload, const Place *place, const char *group_key);

bool counter_exists(const Resources *resources, const EventCode *code, const Workload *workload,
                    const Place *place, const char *group_key);

static inline Counter *counter_of(const Lease *lease) {
    return (Counter *)lease->resource;
}

/* For a user whose plan comes into force, or is confirmed. It moves to the place's CPU when it is
 * next opened, and gets another try if it is lost or has failed. */
void counter_confirm(Counter *counter, Workload *workload, const Place *place,
                     const SectionConfig *section);

/* The only place where the state changes. It closes what the new state has no use for, tells the
 * accumulator and the users, and takes a reference of its own to the failure, which may be NULL. */
void counter_set_state(Counter *counter, CounterState state, Failure *failure);

/* Makes it a member of a group that is about to be opened. */
int counter_join(Counter *counter, Group *group);

/* Takes the outcome of that. */
void counter_opened(Counter *counter, Failure *failure);

/* Reads it with the rest of its group, unless that has been read in this round. */
void counter_read(Counter *counter);

/* Hands on the time for which it has not been counting, as a wait or as an outage. */
void counter_account_wait(Counter *counter);

/* For a task's counter, after a scan; see group_check_progress(). The second takes the sum of what
 * the first has returned for each CPU of the event. */
uint64_t counter_read_progress(Counter *counter, uint64_t cpu_ticks);
void counter_check_progress(Counter *counter, uint64_t cpu_ticks, uint64_t progress);

/* Acts on what reading it has shown, and follows a pause. */
void counter_update(Counter *counter, const SectionConfig *section);
