/* SPDX-License-Identifier: MIT */
#include "web/render/protobuf.h"

#include "base/text.h"
#include "web/render/buckets.h"
#include "web/render/wire.h"

/* The numbers that io.prometheus.client gives to its fields, each after its message. */
enum {
    FAMILY_NAME = 1,
    FAMILY_HELP = 2,
    FAMILY_TYPE = 3,
    FAMILY_SERIES = 4,
    FAMILY_UNIT = 5,

    SERIES_LABEL = 1,
    SERIES_GAUGE = 2,
    SERIES_COUNTER = 3,
    SERIES_HISTOGRAM = 7,

    PAIR_NAME = 1,
    PAIR_VALUE = 2,

    SAMPLE_VALUE = 1, /* of a gauge or a counter */
    COUNTER_START = 3,

    HISTOGRAM_COUNT = 1,
    HISTOGRAM_SUM = 2,
    HISTOGRAM_BUCKET = 3,
    HISTOGRAM_SCHEMA = 5,
    HISTOGRAM_ZERO_THRESHOLD = 6,
    HISTOGRAM_ZERO_COUNT = 7,
    HISTOGRAM_SPAN = 12,
    HISTOGRAM_DELTA = 13,
    HISTOGRAM_START = 15,

    BUCKET_COUNT = 1,
    BUCKET_BOUND = 2,

    SPAN_OFFSET = 1,
    SPAN_LENGTH = 2,

    TIME_SECONDS = 1,
    TIME_NANOSECONDS = 2,
};

enum {
    TYPE_COUNTER = 0,
    TYPE_GAUGE = 1,
    TYPE_HISTOGRAM = 4,
};

/* Far below any observation but 0. That it is above 0 is the only way to tell an older Prometheus
 * that an empty histogram is native. */
#define ZERO_THRESHOLD 0x1p-128

#define TIME_MAX (2 + 2 * (1 + VARINT_MAX))
#define SAMPLE_MAX (2 + 1 + sizeof(double) + TIME_MAX)

/* In these two, each tag and each length is one byte. A time is cut to the millisecond, as
 * Prometheus would do, so that series that began together compress as well as in text. */
static char *spell_time(char *out, unsigned field, usec_t time) {
    char *p = out + 2;

    *p++ = wire_short_tag(TIME_SECONDS, WIRE_VARINT);
    p = wire_spell_varint(p, time / SECOND);
    *p++ = wire_short_tag(TIME_NANOSECONDS, WIRE_VARINT);
    p = wire_spell_varint(p, time % SECOND / MSEC * 1000000);
    out[0] = wire_short_tag(field, WIRE_DELIMITED);
    out[1] = (char)(p - out - 2);
    return p;
}

static char *spell_sample(char *out, const View *view, const SnapshotFamily *family, size_t i,
                          usec_t now) {
    bool is_counter = family->type == METRIC_COUNTER;
    char *p = out + 2;

    *p++ = wire_short_tag(SAMPLE_VALUE, WIRE_FIXED64);
    p = wire_spell_double(p, value_as_real(view_sample(view, family, i, now)));
    if (is_counter)
        p = spell_time(p, COUNTER_START, view->layout.starts[family->first_series + i]);
    out[0] = wire_short_tag(is_counter ? SERIES_COUNTER : SERIES_GAUGE, WIRE_DELIMITED);
    out[1] = (char)(p - out - 2);
    return p;
}

static void spell_labels(const Layout *layout, size_t set, Buffer *out) {
    const char *name = layout->strings + layout->label_sets[set];

    while (*name) {
        const char *value = next_text(name);
        size_t pair = wire_begin_field(SERIES_LABEL, out);

        wire_text(PAIR_NAME, name, out);
        wire_text(PAIR_VALUE, value, out);
        wire_end(pair, out);
        name = next_text(value);
    }
}

/* Most series are of this kind, so it finds its length first and is written in one go. */
static void put_sample_series(const View *view, const SpelledTexts *all_labels,
                              const SnapshotFamily *family, size_t i, usec_t now, Buffer *out) {
    char sample[SAMPLE_MAX];
    size_t sample_length = (size_t)(spell_sample(sample, view, family, i, now) - sample), length;
    const char *labels = spelled_labels(view, all_labels, family->first_series + i, &length);

    if (!buffer_reserve(out, 1 + VARINT_MAX + length + sample_length))
        return;
    char *p = out->data + out->length;

    *p++ = wire_short_tag(FAMILY_SERIES, WIRE_DELIMITED);
    p = mempcpy(wire_spell_varint(p, length + sample_length), labels, length);
    out->length = (size_t)((char *)mempcpy(p, sample, sample_length) - out->data);
}

/* The last bucket is left out, since it is the count. */
static void put_buckets(Buckets buckets, const uint64_t *counts, Buffer *out) {
    double bound = buckets.first;

    FOREACH(count, counts, buckets.n - 1) {
        size_t bucket = wire_begin_field(HISTOGRAM_BUCKET, out);

        wire_unsigned(BUCKET_COUNT, *count, out);
        wire_double(BUCKET_BOUND, bound, out);
        wire_end(bucket, out);
        bound *= buckets.factor;
    }
}

static void put_span(int64_t offset, size_t length, Buffer *out) {
    size_t span = wire_begin_field(HISTOGRAM_SPAN, out);

    wire_signed(SPAN_OFFSET, offset, out);
    wire_unsigned(SPAN_LENGTH, length, out);
    wire_end(span, out);
}

/* A span is a run of bins that are not empty. Its offset is from the end of the one before, or from
 * index 0. An empty span stands for none, and marks the histogram as native. */
static void put_spans(const SnapshotFamily *family, const uint64_t *bins, Buffer *out) {
    size_t n = family->bins_per_series, length_before = out->length;
    int64_t last_end = -(int64_t)family->lowest_index;

    for (size_t first = 0, end; first < n; first = end + 1) {
        for (end = first; end < n && bins[end] > 0;)
            end++;
        if (end == first)
            continue;
        put_span((int64_t)first - last_end, end - first, out);
        last_end = (int64_t)end;
    }
    if (out->length == length_before)
        put_span(0, 0, out);
}

static void put_native(const View *view, const SnapshotFamily *family, size_t i, Buffer *out) {
    const uint64_t *bins = view_bins(view, family, i);
    uint64_t previous = 0;

    wire_signed(HISTOGRAM_SCHEMA, NATIVE_SCHEMA, out);
    wire_double(HISTOGRAM_ZERO_THRESHOLD, ZERO_THRESHOLD, out);
    wire_unsigned(HISTOGRAM_ZERO_COUNT, view_values(view, family, i)[NATIVE_ZEROS].integer, out);
    put_spans(family, bins, out);
    FOREACH(count, bins, family->bins_per_series)
        if (*count > 0) {
            wire_unsigned(HISTOGRAM_DELTA, wire_zigzag(*count - previous), out);
            previous = *count;
        }
}

static void put_histogram(const View *view, const SnapshotFamily *family, size_t i, Buffer *out) {
    ClassicHistogram classic;

    if (!read_classic(view, family, i, &classic))
        return;
    size_t message = wire_begin_field(SERIES_HISTOGRAM, out);

    wire_unsigned(HISTOGRAM_COUNT, classic.counts[family->buckets.n - 1], out);
    wire_double(HISTOGRAM_SUM, value_as_real(classic.sum), out);
    put_buckets(family->buckets, classic.counts, out);
    if (family->buckets.native)
        put_native(view, family, i, out);
    char start[TIME_MAX];
    char *end = spell_time(start, HISTOGRAM_START, view->layout.starts[family->first_series + i]);
    buffer_add(out, start, (size_t)(end - start));
    wire_end(message, out);
}

static void put_histogram_series(const View *view, const SpelledTexts *all_labels,
                                 const SnapshotFamily *family, size_t i, Buffer *out) {
    size_t series = wire_begin_field(FAMILY_SERIES, out), length;
    const char *labels = spelled_labels(view, all_labels, family->first_series + i, &length);

    buffer_add(out, labels, length);
    put_histogram(view, family, i, out);
    wire_end(series, out);
}

/* Prometheus refuses a whole scrape for a unit that is not the last word of its metric's name. */
static bool ends_in_unit(const char *name, const char *unit) {
    return unit[0] && strlen(name) > strlen(unit) && endswith(name, unit) &&
           name[strlen(name) - strlen(unit) - 1] == '_';
}

static unsigned type_number(MetricType type) {
    if (type == METRIC_HISTOGRAM)
        return TYPE_HISTOGRAM;
    return type == METRIC_COUNTER ? TYPE_COUNTER : TYPE_GAUGE;
}

void put_protobuf_family(View *view, const SnapshotFamily *family, usec_t now, Buffer *out) {
    SpelledTexts *labels = &view->mapping->wire_labels;

    if (spell_texts(&view->layout, view->layout.header.n_label_sets, spell_labels, labels) < 0) {
        out->failed = true;
        return;
    }
    const char *name = view_text(view, family->name), *unit = view_text(view, family->unit);
    size_t message = wire_begin(out), whole_name = wire_begin_field(FAMILY_NAME, out);

    buffer_puts(out, name);
    buffer_puts(out, metric_suffix(family->type));
    wire_end(whole_name, out);
    wire_text(FAMILY_HELP, view_text(view, family->help), out);
    wire_unsigned(FAMILY_TYPE, type_number(family->type), out);
    for (size_t i = 0; i < family->n_series; i++) {
        if (view_values(view, family, i)->kind == VALUE_ABSENT)
            continue;
        if (family->type == METRIC_HISTOGRAM)
            put_histogram_series(view, labels, family, i, out);
        else
            put_sample_series(view, labels, family, i, now, out);
    }
    if (ends_in_unit(name, unit))
        wire_text(FAMILY_UNIT, unit, out);
    wire_end(message, out);
}
