/* SPDX-License-Identifier: MIT */

#include "metrics/store.h"

#include <errno.h>

#include "metrics/accumulator.h"
#include "unit.h"

static const Metric metric = {"m", METRIC_COUNTER, "Help."};
static const Metric transient = {"t", METRIC_COUNTER, "Help.", .transient = true};

static Series *acquire(Store *store, const Metric *wanted, const char *label) {
    Series *series = NULL;

    assert_int_equal(series_acquire(store, NULL, wanted, LABELS({"a", label}), &series), 0);
    return series;
}

static SnapshotValue value_of(Series *series) {
    SnapshotValue value;

    series_read(series, &value);
    return value;
}

static void leave(Part *part) {
    part_disconnect(part);
    series_release(&part->series);
}

TEST(a_sum_is_shown_only_when_whole_and_never_falls) {
    CLEANUP(store_done) Store store;
    Accumulator accumulators[3];
    Part parts[3] = {0};
    uint64_t added = 0;
    bool ever_measured = false;
    unsigned shown = 0;

    assert_int_equal(store_init(&store), 0);
    for (int step = 0; step < 20000; step++) {
        size_t i = random_below(ELEMENTSOF(parts));
        Sample sample = {random_below(4) == 0 ? SAMPLE_MISSED : SAMPLE_INCREMENT,
                         {random_below(1000), 1, 1},
                         .failed = random_below(4) == 0};
        bool failed = false;

        if (!parts[i].series) {
            accumulators[i] = (Accumulator){0};
            parts[i].series = acquire(&store, &metric, "");
            part_connect(&parts[i], &accumulators[i]);
        }
        accumulator_add(&accumulators[i], &sample);
        added += sample.kind == SAMPLE_MISSED ? 0 : sample.reading.value;
        ever_measured |= accumulators[i].measured;
        if (random_below(3) == 0)
            leave(&parts[i]);

        Series *series = series_find(&store, metric.name, LABELS({"a", ""}));
        SnapshotValue value = series ? value_of(series) : (SnapshotValue){.kind = VALUE_ABSENT};
        FOREACH(part, parts, ELEMENTSOF(parts))
            failed |= part->series && part->accumulator->state == PART_FAILED;
        ever_measured &= series != NULL;
        if (failed || !ever_measured)
            assert_int_equal(value.kind, VALUE_ABSENT);
        if (value.kind != VALUE_ABSENT)
            assert_int_equal(value.integer, added);
        shown += value.kind != VALUE_ABSENT;
    }
    assert_true(shown > 1000);
    FOREACH(part, parts, ELEMENTSOF(parts))
        leave(part);
}

TEST(values_stay_exact_beyond_what_a_double_holds) {
    CLEANUP(store_done) Store store;

    assert_int_equal(store_init(&store), 0);
    CLEANUP(series_release) Series *series = acquire(&store, &(Metric){"m", .scale = 64}, "");
    series_set(series, (UINT64_C(1) << 55) + 1);
    assert_int_equal(value_of(series).integer, (UINT64_C(1) << 61) + 64);
}

TEST(series_have_a_limit) {
    CLEANUP(store_done) Store store;
    MetricOwner owner;
    Series *last = NULL, *again = NULL;
    CLEANUP(series_release) Series *beyond = NULL, *about_itself = NULL;

    assert_int_equal(store_init(&store), 0);
    store.n_lines = SERIES_MAX - 1;
    metric_owner_init(&owner, "s", "c");
    assert_int_equal(series_acquire(&store, &owner, &metric, LABELS({"a", "1"}), &last), 0);
    assert_int_equal(series_acquire(&store, &owner, &metric, LABELS({"a", "1"}), &again), 0);
    assert_int_equal(series_acquire(&store, &owner, &metric, LABELS({"a", "2"}), &beyond), -EDQUOT);
    series_release(&last);
    series_release(&again);
    assert_int_equal(series_acquire(&store, &owner, &metric, LABELS({"a", "2"}), &beyond), 0);
    about_itself = acquire(&store, &(Metric){"pmud_own"}, "");
}

static void count_and_release(Store *store, const Metric *wanted, const char *label, uint64_t n) {
    Series *series = acquire(store, wanted, label);

    series_set(series, n);
    series_release(&series);
}

static uint64_t total_on_return(Store *store, const Metric *wanted, const char *label) {
    CLEANUP(series_release) Series *series = acquire(store, wanted, label);

    return series->total;
}

TEST(a_total_outlives_its_last_reference_unless_it_is_empty) {
    CLEANUP(store_done) Store store;

    assert_int_equal(store_init(&store), 0);
    size_t before = store.n_lines;
    count_and_release(&store, &metric, "1", 7);
    count_and_release(&store, &metric, "2", 0);
    store_expire(&store, now_usec() + HOUR);
    assert_int_equal(store.n_lines, before + 1);
    assert_int_equal(total_on_return(&store, &metric, "1"), 7);
}

TEST(a_transient_total_is_kept_for_its_time_and_no_longer) {
    CLEANUP(store_done) Store store;

    assert_int_equal(store_init(&store), 0);
    usec_t before = now_usec();
    count_and_release(&store, &transient, "1", 7);
    store_expire(&store, before + RETIRED_TIME - 1);
    assert_int_equal(total_on_return(&store, &transient, "1"), 7);
    store_expire(&store, now_usec() + RETIRED_TIME);
    assert_int_equal(total_on_return(&store, &transient, "1"), 0);
    assert_int_equal(store.evictions->total, 0);
}

TEST(a_series_keeps_its_start_for_as_long_as_its_total) {
    CLEANUP(store_done) Store store;

    assert_int_equal(store_init(&store), 0);
    usec_t before = clock_usec(CLOCK_REALTIME);
    CLEANUP(series_release) Series *series = acquire(&store, &transient, "");
    assert_in_range(series->started_at, before, clock_usec(CLOCK_REALTIME));

    series->started_at = 1;
    series_set(series, 7);
    series_release(&series);
    series = acquire(&store, &transient, "");
    assert_int_equal(series->started_at, 1);

    series_release(&series);
    store_expire(&store, now_usec() + RETIRED_TIME);
    series = acquire(&store, &transient, "");
    assert_true(series->started_at >= before);
}

TEST(a_series_that_arrives_with_a_count_starts_at_the_last_tick_unless_it_returns) {
    CLEANUP(store_done) Store store;
    MetricOwner owner;
    CLEANUP(series_release) Series *series = NULL;

    assert_int_equal(store_init(&store), 0);
    metric_owner_init(&owner, "s", "c");
    usec_t tick = now_usec() - SECOND;
    metric_owner_tick(&owner, tick);
    assert_int_equal(series_acquire(&store, &owner, &metric, NULL, &series), 0);
    series_backdate(series);
    usec_t age = clock_usec(CLOCK_REALTIME) - series->started_at;
    assert_in_range(age, SECOND - 10 * MSEC, 2 * (now_usec() - tick));

    series->started_at = NEVER;
    series_set(series, 7);
    series_release(&series);
    assert_int_equal(series_acquire(&store, &owner, &metric, NULL, &series), 0);
    series_backdate(series);
    assert_int_equal(series->started_at, NEVER);
}

static int try_beside(const Metric *first, const Metric *second) {
    CLEANUP(store_done) Store store;

    assert_int_equal(store_init(&store), 0);
    CLEANUP(series_release) Series *there = acquire(&store, first, ""), *other = NULL;
    return series_acquire(&store, NULL, second, NULL, &other);
}

TEST(no_metric_takes_a_name_that_the_lines_of_another_need) {
    const Metric histogram = {"m", METRIC_HISTOGRAM, .buckets = {1, 2, 3}};
    const char *const names[] = {"m_created", "m_bucket", "m_count", "m_sum"};

    FOREACH(name, names, ELEMENTSOF(names)) {
        const Metric gauge = {*name, METRIC_GAUGE};

        assert_int_equal(try_beside(&histogram, &gauge), -EEXIST);
        assert_int_equal(try_beside(&gauge, &histogram), -EEXIST);
        assert_int_equal(try_beside(&metric, &gauge), name == names ? -EEXIST : 0);
        assert_int_equal(try_beside(&gauge, &metric), name == names ? -EEXIST : 0);
    }
}
