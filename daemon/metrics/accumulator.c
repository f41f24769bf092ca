/* SPDX-License-Identifier: MIT */
#include "metrics/accumulator.h"

/* A count from less than this time, and less than this share of its interval, is mostly noise. */
#define LEAST_RUNNING_NS UINT64_C(1000000)
#define LEAST_SHARE 100

#define TWO_TO_THE_32 4294967296.0L
#define TWO_TO_THE_64 18446744073709551616.0L

uint64_t counter_delta(uint64_t before, uint64_t after, OnDecrease rule) {
    bool wrapped = after - before < UINT64_C(1) << 62;

    if (after >= before || wrapped)
        return after - before;
    return rule == DECREASE_RESTARTS ? after : 0;
}

static Reading advance(Accumulator *accumulator, Reading reading, OnDecrease rule) {
    Reading delta = {
        .value = counter_delta(accumulator->last.value, reading.value, rule),
        .enabled = counter_delta(accumulator->last.enabled, reading.enabled, DECREASE_REBASES),
        .running = counter_delta(accumulator->last.running, reading.running, DECREASE_REBASES),
    };

    delta.running = MIN(delta.running, delta.enabled);
    accumulator->last = reading;
    accumulator->total.enabled = add_saturating(accumulator->total.enabled, delta.enabled);
    accumulator->total.running = add_saturating(accumulator->total.running, delta.running);
    return delta;
}

void accumulator_exact(Accumulator *accumulator, Reading reading, OnDecrease rule) {
    accumulator->total.value =
        add_saturating(accumulator->total.value, advance(accumulator, reading, rule).value);
}

/* Only the estimated part goes through floating point; what was counted stays exact. */
static uint64_t estimate_missed(Reading interval, uint32_t *fraction) {
    long double share =
        (long double)(interval.enabled - interval.running) / (long double)interval.running;
    long double missed =
        (long double)interval.value * share + (long double)*fraction / TWO_TO_THE_32;

    if (missed >= TWO_TO_THE_64)
        return UINT64_MAX;

    uint64_t whole = (uint64_t)missed;
    *fraction = (uint32_t)((missed - (long double)whole) * TWO_TO_THE_32);
    return whole;
}

static bool is_too_short(Reading interval, uint64_t least_running) {
    return interval.running < MIN(least_running, interval.enabled - interval.running) ||
           (interval.running < LEAST_RUNNING_NS &&
            interval.running <= interval.enabled / LEAST_SHARE);
}

void accumulator_scaled(Accumulator *accumulator, Reading reading, OnDecrease rule) {
    Reading delta = advance(accumulator, reading, rule);
    Reading interval = {
        .value = add_saturating(accumulator->unscaled.value, delta.value),
        .enabled = add_saturating(accumulator->unscaled.enabled, delta.enabled),
        .running = add_saturating(accumulator->unscaled.running, delta.running),
    };

    if (interval.running < interval.enabled) {
        if (is_too_short(interval, accumulator->least_running)) {
            accumulator->unscaled = interval;
            return;
        }
        interval.value =
            add_saturating(interval.value, estimate_missed(interval, &accumulator->fraction));
    }
    accumulator->total.value = add_saturating(accumulator->total.value, interval.value);
    accumulator->unscaled = (Reading){0};
}

void accumulator_wait(Accumulator *accumulator, uint64_t nanoseconds) {
    accumulator->total.enabled = add_saturating(accumulator->total.enabled, nanoseconds);
    accumulator->unscaled.enabled = add_saturating(accumulator->unscaled.enabled, nanoseconds);
}

void accumulator_write_off(Accumulator *accumulator) {
    accumulator->total.value =
        add_saturating(accumulator->total.value, accumulator->unscaled.value);
    accumulator->unscaled = (Reading){0};
}

void accumulator_restart(Accumulator *accumulator) {
    accumulator->last = (Reading){0};
}

uint64_t rescale_total(uint64_t total, double old_scale, double new_scale) {
    long double exact = (long double)total * old_scale / new_scale;

    if (total == 0 || old_scale == new_scale)
        return total;
    /* A little up, past any rounding between here and the scrape. */
    exact = exact * (1 + 1e-15L) + 1;
    return exact >= TWO_TO_THE_64 ? UINT64_MAX : (uint64_t)exact;
}
