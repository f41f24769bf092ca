/* SPDX-License-Identifier: MIT */
#include "web/render/exposition.h"

#include "web/render/buckets.h"

static void start_comment(const char *keyword, const char *name, const char *suffix, Buffer *out) {
    buffer_puts(out, keyword);
    buffer_puts(out, name);
    buffer_puts(out, suffix);
    buffer_putc(out, ' ');
}

static void put_comments(const View *view, const SnapshotFamily *family, Format format,
                         Buffer *out) {
    const char *name = view_text(view, family->name);
    /* OpenMetrics has no way to say that NAME_total is a counter if NAME is a gauge. */
    bool is_untyped = format == FORMAT_OPENMETRICS && family->has_namesake;
    const char *suffix =
        format == FORMAT_OPENMETRICS && !is_untyped ? "" : metric_suffix(family->type);

    start_comment("# HELP ", name, suffix, out);
    put_escaped(view_text(view, family->help), format == FORMAT_OPENMETRICS ? "\\\n\"" : "\\\n",
                out);
    start_comment("\n# TYPE ", name, suffix, out);
    buffer_puts(out, is_untyped ? "unknown" : metric_type_name(family->type));
    if (format == FORMAT_OPENMETRICS && family->unit != 0) {
        start_comment("\n# UNIT ", name, suffix, out);
        buffer_puts(out, view_text(view, family->unit));
    }
    buffer_putc(out, '\n');
}

/* Writes one line. `bound` is a bucket's, or NULL. */
static void put_line(const View *view, const char *name, const char *suffix, size_t series,
                     const char *bound, const SnapshotValue *value, Buffer *out) {
    const size_t *offset = &view->label_offsets[view->layout.series[series]];
    size_t name_length = strlen(name), labels_length = offset[1] - offset[0];

    if (!buffer_reserve(out, name_length + labels_length + (size_t)2 * NUMBER_MAX +
                                 sizeof("_bucket{,le=\"\"} \n")))
        return;
    char *p = stpcpy(mempcpy(out->data + out->length, name, name_length), suffix);
    if (labels_length > 0 || bound) {
        *p++ = '{';
        p = mempcpy(p, view->label_texts + offset[0], labels_length);
        if (bound)
            p = stpcpy(stpcpy(stpcpy(p, labels_length > 0 ? ",le=\"" : "le=\""), bound), "\"");
        *p++ = '}';
    }
    *p++ = ' ';
    p = put_value(p, value);
    *p++ = '\n';
    out->length = (size_t)(p - out->data);
}

static void put_samples(const View *view, const SnapshotFamily *family, usec_t now, Buffer *out) {
    const char *name = view_text(view, family->name), *suffix = metric_suffix(family->type);

    for (size_t i = 0; i < family->n_series; i++) {
        SnapshotValue value = view_sample(view, family, i, now);

        if (value.kind != VALUE_ABSENT)
            put_line(view, name, suffix, family->first_series + i, NULL, &value, out);
    }
}

static void put_histograms(const View *view, const SnapshotFamily *family, Buffer *out) {
    const char *name = view_text(view, family->name);
    size_t n = family->buckets.n;
    char bounds[BUCKETS_MAX][NUMBER_MAX];

    spell_bounds(family->buckets, bounds);
    for (size_t i = 0; i < family->n_series; i++) {
        size_t series = family->first_series + i;
        SnapshotValue count = {.kind = VALUE_INTEGER};
        ClassicHistogram histogram;

        if (!read_classic(view, family, i, &histogram))
            continue;
        for (size_t bucket = 0; bucket < n; bucket++) {
            count.integer = histogram.counts[bucket];
            put_line(view, name, "_bucket", series, bounds[bucket], &count, out);
        }
        put_line(view, name, "_sum", series, NULL, &histogram.sum, out);
        put_line(view, name, "_count", series, NULL, &count, out);
    }
}

void put_text_family(const View *view, const SnapshotFamily *family, Format format, usec_t now,
                     Buffer *out) {
    put_comments(view, family, format, out);
    if (family->type == METRIC_HISTOGRAM)
        put_histograms(view, family, out);
    else
        put_samples(view, family, now, out);
}
