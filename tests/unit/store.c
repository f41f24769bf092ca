/* SPDX-License-Identifier: MIT */
#include "metrics/store.h"

#include <errno.h>

#include "unit.h"

static const Metric metric = {"m", METRIC_COUNTER, "Help."};

TEST(a_sum_is_shown_only_when_whole_and_never_falls) {
    CLEANUP(store_done) Store store = {0};
    Input inputs[3] = {0};
    uint64_t added = 0;
    bool ever_measured = false;
    unsigned shown = 0;

    for (int step = 0; step < 20000; step++) {
        Input *input = &inputs[random_below(ELEMENTSOF(inputs))];
        bool failed = false, measured = false;

        if (!input->series)
            assert_int_equal(input_attach(input, &store, &metric, ""), 0);
        Series *series = input->series;
        uint64_t count = random_below(1000);
        series_add(series, (Reading){.value = count});
        added += count;
        if (random_below(3) == 0)
            input_detach(input);
        else
            input_set_state(input, (InputState)random_below(N_INPUT_STATES));

        FOREACH(other, inputs, ELEMENTSOF(inputs)) {
            failed |= other->series && other->state == INPUT_FAILED;
            measured |= other->series && other->state == INPUT_MEASURED;
        }
        SnapshotValue value = series_value(series);
        ever_measured = series_is_attached(series) && (ever_measured || measured);
        if (failed || !ever_measured)
            assert_int_equal(value.kind, VALUE_ABSENT);
        if (value.kind != VALUE_ABSENT)
            assert_int_equal(value.integer, added);
        shown += value.kind != VALUE_ABSENT;
    }
    assert_true(shown > 1000);
}

TEST(values_stay_exact_beyond_what_a_double_holds) {
    CLEANUP(store_done) Store store = {0};
    Input input;

    assert_int_equal(input_attach(&input, &store, &(Metric){"m", .scale = 64}, ""), 0);
    input_set_value(&input, (UINT64_C(1) << 55) + 1);
    assert_int_equal(series_value(input.series).integer, (UINT64_C(1) << 61) + 64);
}

TEST(a_count_that_is_put_off_or_made_up_for_is_not_timely) {
    static const struct {
        uint64_t held_seconds;
        bool timely;
    } intervals[] = {{0, true}, {1, false}, {2, false}, {0, false}, {0, true}};
    CLEANUP(store_done) Store store = {0};
    CLEANUP(metric_owner_done) MetricOwner owner;
    Input input, gone;
    usec_t now = 0;

    metric_owner_init(&owner, "s", "c");
    assert_int_equal(input_attach(&input, &store, &(Metric){"m", .owner = &owner}, ""), 0);
    assert_int_equal(input_attach(&gone, &store, &(Metric){"m", .owner = &owner}, ""), 0);
    input_hold_back(&gone, HOUR * 1000);
    input_detach(&gone);
    FOREACH(interval, intervals, ELEMENTSOF(intervals)) {
        series_add(input.series, (Reading){1, SECOND * 1000, SECOND * 1000});
        input_hold_back(&input, interval->held_seconds * SECOND * 1000);
        metric_owner_tick(&owner, now += SECOND);
        assert_int_equal(input.series->timely, interval->timely);
    }
}

TEST(series_have_a_limit) {
    CLEANUP(store_done) Store store = {.n_series = SERIES_MAX - 1};
    MetricOwner owner;
    const Metric counted = {"counted", .owner = &owner};
    Input last, again, beyond, about_itself;

    metric_owner_init(&owner, "s", "c");
    assert_int_equal(input_attach(&last, &store, &counted, "a=\"1\""), 0);
    assert_int_equal(input_attach(&again, &store, &counted, "a=\"1\""), 0);
    assert_int_equal(input_attach(&beyond, &store, &counted, "a=\"2\""), -EDQUOT);
    input_forget(&last);
    input_forget(&again);
    assert_int_equal(input_attach(&beyond, &store, &counted, "a=\"2\""), 0);
    assert_int_equal(input_attach(&about_itself, &store, &metric, ""), 0);
}

TEST(a_total_outlives_its_inputs_unless_it_is_empty) {
    CLEANUP(store_done) Store store = {0};
    Input counted, empty;

    assert_int_equal(input_attach(&counted, &store, &metric, "a=\"1\""), 0);
    assert_int_equal(input_attach(&empty, &store, &metric, "a=\"2\""), 0);
    series_add(counted.series, (Reading){.value = 7});
    input_detach(&counted);
    input_detach(&empty);
    store_expire(&store, now_usec() + HOUR);

    assert_int_equal(store.n_series, 1);
    assert_int_equal(input_attach(&counted, &store, &metric, "a=\"1\""), 0);
    assert_int_equal(counted.series->total.value, 7);
}
