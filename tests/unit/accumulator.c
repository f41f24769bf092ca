/* SPDX-License-Identifier: MIT */
#include "metrics/accumulator.h"

#include "unit.h"

#define NS_PER_SECOND UINT64_C(1000000000)
#define RUNS 200

static uint64_t of_any_size(void) {
    return random_u64() >> random_below(64);
}

TEST(totals_never_decrease_whatever_is_read) {
    for (int run = 0; run < RUNS; run++) {
        Accumulator accumulator = {0};
        for (int i = 0; i < 200; i++) {
            Reading before = accumulator.total,
                    reading = {of_any_size(), of_any_size(), of_any_size()};
            if (random_below(10) == 0)
                accumulator_restart(&accumulator);
            (run % 2 ? accumulator_scaled : accumulator_exact)(&accumulator, reading,
                                                               (OnDecrease)random_below(2));
            assert_true(accumulator.total.value >= before.value);
            assert_true(accumulator.total.enabled >= before.enabled);
            assert_true(accumulator.total.running >= before.running);
            assert_true(accumulator.total.running <= accumulator.total.enabled);
        }
    }
}

TEST(a_counter_that_always_runs_is_exact_through_reopening) {
    for (int run = 0; run < RUNS; run++) {
        Reading reading = {0};
        Accumulator accumulator = {0};
        uint64_t sum = 0;
        for (int i = 0; i < 200; i++) {
            uint64_t count = of_any_size() >> 9;
            if (random_below(10) == 0) {
                accumulator_restart(&accumulator);
                reading = (Reading){0};
            }
            sum += count;
            reading.value += count;
            reading.running = reading.enabled += random_below(NS_PER_SECOND);
            accumulator_scaled(&accumulator, reading, DECREASE_REBASES);
            assert_int_equal(accumulator.total.value, sum);
        }
    }
}

TEST(a_wrap_past_64_bits_is_counted_in_full) {
    for (int run = 0; run < RUNS; run++) {
        uint64_t before = UINT64_MAX - random_below(1000),
                 step = 1000 + random_below(UINT64_C(1) << 50);
        assert_int_equal(counter_delta(before, before + step, DECREASE_REBASES), step);
        assert_int_equal(counter_delta(before, before + step, DECREASE_RESTARTS), step);
    }
}

TEST(a_fall_is_never_taken_for_a_wrap) {
    for (int run = 0; run < RUNS; run++) {
        uint64_t before = 1 + random_below(UINT64_C(1) << 60), after = random_below(before);
        assert_int_equal(counter_delta(before, after, DECREASE_REBASES), 0);
        assert_int_equal(counter_delta(before, after, DECREASE_RESTARTS), after);
    }
}

TEST(five_gigahertz_for_an_hour_at_a_time_does_not_overflow) {
    const uint64_t hour = 3600 * NS_PER_SECOND;

    for (int run = 0; run < RUNS; run++) {
        Reading reading = {0};
        Accumulator accumulator = {0};
        for (uint64_t hours = 1; hours <= 100; hours++) {
            uint64_t running = NS_PER_SECOND + random_below(hour - NS_PER_SECOND);
            reading = (Reading){reading.value + 5 * running, reading.enabled + hour,
                                reading.running + running};
            accumulator_scaled(&accumulator, reading, DECREASE_REBASES);
            assert_in_range(accumulator.total.value, 5 * hour * hours - 2, 5 * hour * hours + 2);
        }
    }
}

TEST(an_interval_without_a_turn_is_made_up_for) {
    Accumulator accumulator = {0};

    accumulator_scaled(&accumulator, (Reading){0, NS_PER_SECOND, 0}, DECREASE_REBASES);
    accumulator_scaled(&accumulator, (Reading){50, 2 * NS_PER_SECOND, 10}, DECREASE_REBASES);
    assert_int_equal(accumulator.total.value, 0);
    accumulator_scaled(&accumulator, (Reading){1000, 4 * NS_PER_SECOND, NS_PER_SECOND},
                       DECREASE_REBASES);
    assert_int_equal(accumulator.total.value, 4000);
}

TEST(rare_events_are_not_rounded_away) {
    Accumulator accumulator = {0};

    for (uint64_t i = 1; i <= 1000; i++)
        accumulator_scaled(&accumulator, (Reading){i, i * NS_PER_SECOND, i * NS_PER_SECOND / 5 * 4},
                           DECREASE_REBASES);
    assert_in_range(accumulator.total.value, 1249, 1250);
}

TEST(a_change_of_scale_never_lowers_a_value) {
    for (int run = 0; run < 10 * RUNS; run++) {
        double from = (double)(1 + random_below(100000)) / 977,
               to = (double)(1 + random_below(100000)) / 977;
        uint64_t total = of_any_size() >> 20;
        assert_true((double)rescale_total(total, from, to) * to >= (double)total * from);
    }
}
