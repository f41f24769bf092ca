/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* The arithmetic that turns a counter's readings into a total that never decreases. Pure. */

/* Times are in nanoseconds. */
typedef struct Reading {
    uint64_t value;
    uint64_t enabled;
    uint64_t running;
} Reading;

/* What it means when a value falls, other than by wrapping past 2^64. */
typedef enum OnDecrease {
    DECREASE_REBASES,  /* nothing is known of the interval, so it adds nothing */
    DECREASE_RESTARTS, /* the counter began again at 0 */
} OnDecrease;

uint64_t counter_delta(uint64_t before, uint64_t after, OnDecrease rule);

static inline uint64_t add_saturating(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

/* Start from {0}. */
typedef struct Accumulator {
    Reading total;          /* the value is scaled; all three only grow */
    Reading last;           /* as the counter last read */
    Reading unscaled;       /* measured, but too little of its interval yet to scale from */
    uint32_t fraction;      /* of a count, in 2^-32, so that rare events are not rounded away */
    uint64_t least_running; /* a longer gap is not estimated from less than this; may be 0 */
} Accumulator;

/* Adds an interval of a counter that never has to share hardware: its value is exact. */
void accumulator_exact(Accumulator *accumulator, Reading reading, OnDecrease rule);

/* Adds an interval, scaled by its enabled over its running time. An interval in which the counter
 * did not run, or hardly, adds no value; the next one in which it does makes up for it. */
void accumulator_scaled(Accumulator *accumulator, Reading reading, OnDecrease rule);

/* Adds time in which the counter was wanted but not open, for accumulator_scaled() to make up for.
 */
void accumulator_wait(Accumulator *accumulator, uint64_t nanoseconds);
/* The time that has been missed so far is never made up for. */
void accumulator_write_off(Accumulator *accumulator);
/* The counter was opened anew, and reads from 0. */
void accumulator_restart(Accumulator *accumulator);

/* The total that keeps total x scale from falling when a series changes its scale. */
uint64_t rescale_total(uint64_t total, double old_scale, double new_scale);
