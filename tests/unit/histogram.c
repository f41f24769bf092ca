/* SPDX-License-Identifier: MIT */

#include "metrics/histogram.h"

#include <math.h>

#include "metrics/publish.h"
#include "unit.h"
#include "web/render/buckets.h"

#define LIMBS 14

static const Metric sizes = {"h", METRIC_HISTOGRAM, .buckets = SIZE_BUCKETS};
static const Metric times = {"h", METRIC_HISTOGRAM, .scale = 1e-9, .buckets = SECONDS_BUCKETS};

/* Writes x^4 * 2^shift in digits of 32 bits, the lowest first. */
static void fourth_power(uint64_t x, unsigned shift, uint32_t ret[static LIMBS]) {
    memset(ret, 0, LIMBS * sizeof(uint32_t));
    ret[shift / 32] = UINT32_C(1) << shift % 32;
    for (int factor = 0; factor < 4; factor++) {
        unsigned __int128 carry = 0;

        FOREACH(limb, ret, LIMBS) {
            carry += (unsigned __int128)*limb * x;
            *limb = (uint32_t)carry;
            carry >>= 32;
        }
        assert_true(carry == 0);
    }
}

/* Whether x / unit <= 2^(index / 4), without any rounding. */
static bool is_within(uint64_t x, uint64_t unit, int index) {
    uint32_t left[LIMBS], right[LIMBS];

    fourth_power(x, 128, left);
    fourth_power(unit, (unsigned)(128 + index), right);
    for (size_t i = LIMBS; i-- > 0;)
        if (left[i] != right[i])
            return left[i] < right[i];
    return true;
}

TEST(each_bound_is_the_last_whole_number_of_its_bucket) {
    for (int in_nanoseconds = 0; in_nanoseconds < 2; in_nanoseconds++) {
        uint64_t bounds[HISTOGRAM_BINS], unit = in_nanoseconds ? 1000000000 : 1;
        double scale = in_nanoseconds ? 1e-9 : 1;

        histogram_bounds(in_nanoseconds, bounds);
        assert_int_equal(bounds[0], 0);
        assert_false(is_within(1, unit, histogram_bucket_index(scale, 1) - 1));
        assert_int_equal(bounds[HISTOGRAM_BINS - 1], UINT64_MAX);
        for (unsigned bin = 1; bin < HISTOGRAM_BINS; bin++) {
            int index = histogram_bucket_index(scale, bin);

            assert_true(bounds[bin] >= bounds[bin - 1]);
            assert_true(is_within(bounds[bin], unit, index));
            assert_true(bin == HISTOGRAM_BINS - 1 || !is_within(bounds[bin] + 1, unit, index));
        }
    }
}

static unsigned bin_of(const Series *series, uint64_t value) {
    uint64_t bounds[HISTOGRAM_BINS];
    unsigned bin = 0;

    histogram_bounds(series->scale != 1, bounds);
    while (bounds[bin] < value)
        bin++;
    return bin;
}

static void observe(Series *series, uint64_t value) {
    assert_int_equal(histogram_add(series, bin_of(series, value), 1, value), 0);
}

static Series *acquire(Store *store, const Metric *metric, const char *label) {
    Series *series = NULL;

    assert_int_equal(series_acquire(store, NULL, metric, LABELS({"a", label}), &series), 0);
    series_show(series, true);
    return series;
}

static SnapshotValue value_of(Series *series, size_t which) {
    SnapshotValue values[N_NATIVE_VALUES];

    series_read(series, values);
    return values[which];
}

/* Of any size, and often at a bound or just beyond. */
static uint64_t random_value(const Metric *metric) {
    uint64_t bounds[HISTOGRAM_BINS];

    histogram_bounds(metric == &times, bounds);
    return random_below(2) ? random_u64() >> random_below(64)
                           : bounds[random_below(HISTOGRAM_BINS)] + random_below(2);
}

/* The family "h" comes first. */
static ClassicHistogram published(Publication *publication, Store *store, size_t i) {
    CLEANUP(view_unrefp) View *view = NULL;
    ClassicHistogram histogram;

    assert_int_equal(publish(publication, store, &(Config){0}), 0);
    assert_int_equal(view_from_file(publication->fd, (SnapshotInfo){0}, &view), 0);
    assert_true(read_classic(view, view->layout.families, i, &histogram));
    return histogram;
}

static void check_classic_buckets(const Metric *metric) {
    CLEANUP(store_done) Store store;
    CLEANUP(publication_done) Publication publication = PUBLICATION_INIT;
    uint64_t expected[3][BUCKETS_MAX] = {0};
    size_t n = metric->buckets.n;

    assert_int_equal(store_init(&store), 0);
    Series *all[] = {acquire(&store, metric, "0"), acquire(&store, metric, "1"),
                     acquire(&store, metric, "2")};
    for (int step = 0; step < 1000; step++) {
        size_t i = random_below(ELEMENTSOF(all)), other = random_below(ELEMENTSOF(all));
        uint64_t value = random_value(metric);
        double bound = metric->buckets.first * (metric == &times ? 1e9 : 1);

        observe(all[i], value);
        for (size_t bucket = 0; bucket < n; bucket++) {
            expected[i][bucket] += (double)value <= bound || bucket == n - 1;
            bound *= metric->buckets.factor;
        }
        assert_memory_equal(published(&publication, &store, other).counts, expected[other],
                            n * sizeof(uint64_t));
        assert_int_equal(value_of(all[i], NATIVE_COUNT).integer, expected[i][n - 1]);
    }
    FOREACH(series, all, ELEMENTSOF(all))
        series_release(series);
}

TEST(classic_buckets_count_the_values_up_to_their_bounds) {
    check_classic_buckets(&sizes);
    check_classic_buckets(&times);
}

TEST(only_the_bins_in_use_take_room_and_only_a_new_one_changes_the_layout) {
    CLEANUP(store_done) Store store;
    CLEANUP(publication_done) Publication publication = PUBLICATION_INIT;

    assert_int_equal(store_init(&store), 0);
    size_t lines = store.n_lines;
    CLEANUP(series_release)
    Series *a = acquire(&store, &sizes, "a"), *b = acquire(&store, &sizes, "b");
    assert_int_equal(store.n_lines - lines, 2 * 24);
    observe(a, 0);
    observe(a, 1024);
    observe(a, 4096);
    (void)published(&publication, &store, 0);
    assert_int_equal(publication.layout.header.n_bins, 2 * 9);
    observe(b, 2000);
    assert_false(store.layout_changed);
    observe(b, 4097);
    assert_true(store.layout_changed);
}

TEST(a_snapshot_whose_bins_lie_outside_it_is_refused) {
    CLEANUP(store_done) Store store;
    CLEANUP(publication_done) Publication publication = PUBLICATION_INIT;
    View *view = NULL;

    assert_int_equal(store_init(&store), 0);
    CLEANUP(series_release) Series *series = acquire(&store, &sizes, "");
    observe(series, 5);
    (void)published(&publication, &store, 0);
    publication.layout.families->bins_per_series++;
    assert_int_equal(view_from_file(publication.fd, (SnapshotInfo){0}, &view), -EBADMSG);
    publication.layout.families->bins_per_series--;
    ((SnapshotHeader *)publication.layout.memory)->n_bins++;
    assert_int_equal(view_from_file(publication.fd, (SnapshotInfo){0}, &view), -EBADMSG);
}

static int compare_values(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

    return (x > y) - (x < y);
}

static void check_quantiles(const Metric *metric) {
    CLEANUP(store_done) Store store;
    uint64_t values[300], bounds[HISTOGRAM_BINS];
    double unit = metric == &times ? 1e9 : 1;

    histogram_bounds(metric == &times, bounds);
    assert_int_equal(store_init(&store), 0);
    CLEANUP(series_release) Series *series = acquire(&store, metric, "");
    for (int interval = 0; interval < 200; interval++) {
        size_t n = 1 + random_below(ELEMENTSOF(values));
        uint64_t shift = random_below(64);

        FOREACH(value, values, n) {
            *value = random_value(metric) >> shift;
            observe(series, *value);
        }
        qsort(values, n, sizeof(*values), compare_values);
        series_end_interval(series, 2 * SECOND);
        for (size_t i = 0; i < N_QUANTILES; i++) {
            unsigned bin = bin_of(series, values[(n * quantile_percent(i) + 99) / 100 - 1]);
            SnapshotValue quantile = value_of(series, NATIVE_QUANTILES + i);

            assert_int_equal(quantile.kind, VALUE_REAL);
            assert_true(quantile.real <= (double)bounds[bin] / unit);
            assert_true(quantile.real >= (bin > 0 ? (double)(bounds[bin - 1] + 1) / unit : 0));
        }
        assert_true(interval == 0 || value_of(series, NATIVE_COUNT).rate == (double)n / 2);
    }
    series_end_interval(series, SECOND);
    assert_int_equal(value_of(series, NATIVE_QUANTILES).kind, VALUE_ABSENT);
}

TEST(a_quantile_is_in_the_bin_of_the_true_one_of_the_last_interval) {
    check_quantiles(&sizes);
    check_quantiles(&times);
}

TEST(a_sum_is_exact_and_goes_on_past_64_bits) {
    CLEANUP(store_done) Store store;

    assert_int_equal(store_init(&store), 0);
    CLEANUP(series_release) Series *series = acquire(&store, &sizes, "");
    observe(series, UINT64_MAX - 2);
    assert_int_equal(value_of(series, NATIVE_SUM).integer, UINT64_MAX - 2);
    observe(series, UINT64_MAX);
    assert_true(value_of(series, NATIVE_SUM).real == 0x1p65);
}

TEST(a_histogram_returns_with_its_bins_but_never_to_other_buckets_or_another_scale) {
    const Metric others[] = {
        times,
        {"h", METRIC_HISTOGRAM, .scale = 1e-9, .buckets = SIZE_BUCKETS},
        {"h", METRIC_HISTOGRAM, .buckets = SECONDS_BUCKETS},
        {"h", METRIC_HISTOGRAM, .buckets = {1, 4, 22}},
    };

    FOREACH(other, others, ELEMENTSOF(others)) {
        CLEANUP(store_done) Store store;
        CLEANUP(publication_done) Publication publication = PUBLICATION_INIT;

        assert_int_equal(store_init(&store), 0);
        CLEANUP(series_release) Series *series = acquire(&store, &sizes, ""), *refused = NULL;
        observe(series, 3);
        series_end_interval(series, SECOND);
        assert_int_equal(series_acquire(&store, NULL, other, LABELS({"a", "2"}), &refused),
                         -EEXIST);

        series->started_at = 1;
        series_release(&series);
        series = acquire(&store, &sizes, "");
        assert_int_equal(published(&publication, &store, 0).counts[1], 1);
        assert_int_equal(publication.layout.starts[0], 1);
        assert_int_equal(value_of(series, NATIVE_QUANTILES).kind, VALUE_ABSENT);

        series_release(&series);
        series = acquire(&store, other, "");
        assert_int_equal(published(&publication, &store, 0).counts[other->buckets.n - 1], 0);
        assert_true(publication.layout.starts[0] > 1);
    }
}
