/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/duration.h"

/* What the sampler shows to the web process: a flat, read-only file.
 *
 *     SnapshotHeader, SnapshotFamily[], SnapshotValue[], bins[], starts[], series[], label_sets[],
 *     strings
 *
 * Only the values and the bins change. When a series comes or goes, or a family needs more bins,
 * there is a new file. A text is an offset into the strings, and is valid UTF-8; offset 0 is the
 * empty one. */

typedef enum MetricType {
    METRIC_COUNTER,
    METRIC_GAUGE,
    METRIC_AGE, /* a gauge of the seconds since the time that its value holds */
    METRIC_HISTOGRAM,
} MetricType;

#define BUCKETS_MAX 64

/* The upper bounds of a histogram's buckets: `first`, then each `factor` times the one before. The
 * last of the `n` buckets has no bound. */
typedef struct Buckets {
    double first;
    uint16_t factor, n;
    uint32_t native; /* a bool: it counts in finer bins, and each bound is a power of 2 */
} Buckets;

/* A bin is a bucket of Prometheus's native histograms. That of index i ends at 2^(i/4). */
#define NATIVE_SCHEMA 2
#define BINS_PER_DOUBLING (1 << NATIVE_SCHEMA)

#define N_QUANTILES 3

static inline unsigned quantile_percent(size_t i) {
    return (const unsigned[N_QUANTILES]){50, 90, 99}[i];
}

/* The values of a native histogram. The count has the rate and the coverage. */
enum {
    NATIVE_COUNT,
    NATIVE_SUM,
    NATIVE_ZEROS,     /* observations of 0, which are in none of its bins */
    NATIVE_QUANTILES, /* of the last interval; absent if that had no observations */
    N_NATIVE_VALUES = NATIVE_QUANTILES + N_QUANTILES,
};

/* In text a histogram has the cumulative count of each bucket, then its sum and its count. */
static inline size_t lines_per_series(Buckets buckets) {
    return buckets.n > 0 ? (size_t)buckets.n + 2 : 1;
}

/* The one value of any other histogram is its sum. Its bins are its cumulative buckets. */
static inline size_t values_per_series(Buckets buckets) {
    return buckets.native ? N_NATIVE_VALUES : 1;
}

static inline const char *metric_type_name(MetricType type) {
    return type == METRIC_COUNTER ? "counter" : type == METRIC_HISTOGRAM ? "histogram" : "gauge";
}

static inline const char *metric_suffix(MetricType type) {
    return type == METRIC_COUNTER ? "_total" : "";
}

typedef struct SnapshotHeader {
    uint32_t n_families, n_values, n_series, n_label_sets;
    uint64_t strings_size;
    uint32_t sections; /* the configured sections' names, in a row that an empty text ends */
    uint32_t n_bins;
} SnapshotHeader;

typedef struct SnapshotFamily {
    uint32_t name; /* without a counter's _total */
    uint32_t help;
    uint32_t unit;
    uint32_t collector; /* these three are empty in pmud's metrics about itself */
    uint32_t section;
    uint32_t event;
    uint16_t type;
    uint16_t has_namesake; /* it is a counter, and a gauge has the same name */
    uint32_t first_series;
    uint32_t n_series;
    uint32_t first_value;
    Buckets buckets; /* all 0 unless it is a histogram */
    /* Each series of a histogram has so many bins. If it is native, the first has this index. */
    uint32_t bins_per_series;
    int32_t lowest_index;
    uint64_t first_bin;
} SnapshotFamily;

typedef enum ValueKind {
    VALUE_ABSENT,
    VALUE_INTEGER,
    VALUE_REAL,
} ValueKind;

typedef struct SnapshotValue {
    union {
        uint64_t integer;
        double real;
    };
    double rate; /* NaN until there has been a timer interval, like the coverage */
    float coverage;
    uint32_t kind;
} SnapshotValue;

static inline double value_as_real(SnapshotValue value) {
    return value.kind == VALUE_REAL ? value.real : (double)value.integer;
}

/* A mapped snapshot file. */
typedef struct Layout {
    void *memory;
    size_t size;
    SnapshotHeader header;
    SnapshotFamily *families;
    SnapshotValue *values;
    uint64_t *bins;
    usec_t *starts;       /* for each series, the wall-clock time at which its total was 0 */
    uint32_t *series;     /* for each, the number of its label set */
    uint32_t *label_sets; /* for each, a row of names and values that an empty name ends */
    char *strings;
} Layout;

size_t layout_size(SnapshotHeader header);

/* Gives -EBADMSG if the file is not as long as its header says. */
int layout_map(int fd, bool writable, Layout *ret);
void layout_unmap(Layout *layout);

/* Pure. Whether all that it refers to lies within it, so that a renderer need check nothing. */
bool layout_is_sound(const Layout *layout);

typedef struct SnapshotInfo {
    usec_t wall_time;
    usec_t fresh_until; /* a request that arrives by then needs no new snapshot */
    uint64_t ready;     /* a bool */
} SnapshotInfo;
