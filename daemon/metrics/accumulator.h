/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/series.h"

/* Turns the samples of one counter into totals that never decrease. Wraps, restarts, scaling and
 * gaps are decided here, for every kind of source, and nothing else adds to a total. */

/* Times are in nanoseconds. They are 0 if the counter has none. */
typedef struct Reading {
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
} Reading;

/* What it means when a value falls, other than by wrapping past 2^64. A step of 2^62 or more is
 * taken for a fall too: no counter is that fast, but one that goes below zero looks so. */
typedef enum OnDecrease {
    DECREASE_REBASES,  /* nothing is known of the interval, so it adds nothing */
    DECREASE_RESTARTS, /* the counter began again at 0 */
    DECREASE_PASSES,   /* it will be back, so this reading counts as missed */
    DECREASE_WRAPS_32, /* it has wrapped if that is a step below 2^31; else it restarted */
} OnDecrease;

typedef enum SampleKind {
    SAMPLE_READING,   /* the counter as it stands; the first is only a baseline */
    SAMPLE_BASELINE,  /* where it stands after a restart, which adds nothing */
    SAMPLE_INCREMENT, /* what happened since the last sample; time without running is a wait */
    SAMPLE_UNCOUNTED, /* an increment, after which no missed time is made up for any more */
    SAMPLE_MISSED,    /* the counter could not be read this time */
    SAMPLE_GAP,       /* likewise, and it may come back with any value */
} SampleKind;

/* What a source has found out about one counter. */
typedef struct Sample {
    SampleKind kind;
    Reading reading;
    bool failed; /* its series are hidden until a sample comes that has not failed */
    OnDecrease on_decrease;
    /* Of the counter; readings of different ones are not compared. With DECREASE_WRAPS_32 it is
     * instead a count of the same device that never wraps, and whose fall shows a restart. */
    uint64_t identity;
    uint64_t longest_wrap; /* if there is no such count: a fall that would be a longer step is a
                              restart */
    usec_t time_slice; /* if pmud rotates the counter: no wait is estimated from under half of it */
} Sample;

typedef struct Accumulator Accumulator;

/* Makes an accumulator a part of a series. It borrows the series, and must not move while it is
 * connected. */
typedef struct Part {
    Series *series;            /* NULL to feed only the times */
    Series *enabled, *running; /* both or neither; they may be set at any time */
    Accumulator *accumulator;  /* NULL while it is not connected */
    LIST_ENTRY(Part) link;
} Part;

/* Start from {0} and the first two fields. Others may read the rest, but not change it. */
struct Accumulator {
    bool scaled; /* its counter can be multiplexed, and the time that it misses is estimated */
    bool gauge;  /* its latest value stands for itself */
    bool has_baseline;
    bool measured; /* what it has added means something, even if that is 0 */
    bool has_run;  /* it has been measured while its counter was running */
    PartState state;
    LIST_HEAD(, Part) parts;
    Reading last;
    Reading unscaled;  /* counted, but in too little of its interval yet to scale from */
    uint32_t fraction; /* of a count, in 2^-32, so that rare events are not rounded away */
    uint32_t held_back;
    uint64_t level; /* of a gauge */
    uint64_t identity;
};

void accumulator_add(Accumulator *accumulator, const Sample *sample);

/* A part gets what is counted from now on, or a gauge's value. */
void part_connect(Part *part, Accumulator *accumulator);

/* Does nothing if it is not connected. */
void part_disconnect(Part *part);

/* What a counter has counted between two readings. */
uint64_t counter_delta(uint64_t before, uint64_t after, OnDecrease rule);
