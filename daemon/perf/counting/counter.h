/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/budget.h"
#include "perf/counting/code.h"
#include "targets/workload.h"

/* A kernel counter: one event in one place. It is a shared resource, so sections that name the
 * same one hold one descriptor, and its accumulator outlives any reopening. */

typedef struct Group Group;
typedef struct TimeSlice TimeSlice;

typedef enum CounterState {
    COUNTER_WANTED,  /* to be opened at the next chance */
    COUNTER_WAITING, /* for a slot */
    COUNTER_PAUSED,
    COUNTER_OPENING,
    COUNTER_OPEN,
    COUNTER_LOST,   /* its CPU went offline; a discovery must say where it belongs now */
    COUNTER_FAILED, /* until a discovery brings another try */
    COUNTER_ENDED,  /* its workload was gone before it could be opened */
} CounterState;

typedef struct Counter {
    Resource resource;
    CounterState state;
    bool measured; /* its total means something */
    bool has_run;
    Group *group; /* while opening or open */
    Accumulator accumulator;
    size_t member;
    EventCode *code;
    int cpu; /* -1: wherever its task runs */
    Workload *workload;
    usec_t accounted_at; /* while it waits or is paused: how far its enabled time has come */
    TimeSlice *turn;     /* only if it needs a slot */
    unsigned losses;     /* in a row, without counting in between */
    Failure *failure;    /* stays through a retry, and may be set while open */
} Counter;

typedef struct CounterRequest {
    EventCode *code;
    int cpu;
    const char *place;     /* names the hardware, which may come to be read through another CPU */
    const char *group_key; /* an explicit group's members are shared only with its like; or NULL */
    Workload *workload;
    usec_t slice_length;
} CounterRequest;

/* Also gives a counter that is lost or has failed another try. */
int counter_lease(Lease *lease, Resources *resources, const CounterRequest *request,
                  ResourceUser *user);

static inline Counter *counter_of(const Lease *lease) {
    return (Counter *)lease->resource;
}

/* Tells its users. Takes a reference of its own to the failure, which may be NULL. */
void counter_set_state(Counter *counter, CounterState state, Failure *failure);
/* Closes a hardware counter, or makes it wanted again. */
void counter_set_paused(Counter *counter, bool paused, const Round *round);
/* For one that is not open: notes the time that passes. */
void counter_account_wait(Counter *counter);
/* Brings the accumulator up to date; a group is read only once in a round. */
void counter_read(Counter *counter, const Round *round);
