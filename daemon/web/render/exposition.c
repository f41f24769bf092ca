/* SPDX-License-Identifier: MIT */
#include "web/render/exposition.h"

#include "web/render/buckets.h"

static void start_comment(const char *keyword, const char *name, const char *suffix, Buffer *out) {
    buffer_puts(out, keyword);
    buffer_puts(out, name);
    buffer_puts(out, suffix);
    buffer_putc(out, ' ');
}

static void spell_comments(const Layout *layout, const SnapshotFamily *family, Format format,
                           Buffer *out) {
    const char *name = layout->strings + family->name;
    /* OpenMetrics has no way to say that NAME_total is a counter if NAME is a gauge. */
    bool is_untyped = format == FORMAT_OPENMETRICS && family->has_namesake;
    const char *suffix =
        format == FORMAT_OPENMETRICS && !is_untyped ? "" : metric_suffix(family->type);

    start_comment("# HELP ", name, suffix, out);
    put_escaped(layout->strings + family->help, format == FORMAT_OPENMETRICS ? "\\\n\"" : "\\\n",
                out);
    start_comment("\n# TYPE ", name, suffix, out);
    buffer_puts(out, is_untyped ? "unknown" : metric_type_name(family->type));
    if (format == FORMAT_OPENMETRICS && family->unit != 0) {
        start_comment("\n# UNIT ", name, suffix, out);
        buffer_puts(out, layout->strings + family->unit);
    }
    buffer_putc(out, '\n');
}

static void spell_text_comments(const Layout *layout, size_t family, Buffer *out) {
    spell_comments(layout, &layout->families[family], FORMAT_TEXT, out);
}

static void spell_openmetrics_comments(const Layout *layout, size_t family, Buffer *out) {
    spell_comments(layout, &layout->families[family], FORMAT_OPENMETRICS, out);
}

static void put_comments(const MetricStream *stream, Buffer *out) {
    Mapping *mapping = stream->view->mapping;
    bool is_text = stream->format == FORMAT_TEXT;
    SpelledTexts *all = is_text ? &mapping->text_comments : &mapping->openmetrics_comments;
    size_t length;

    if (spell_texts(&mapping->layout, mapping->layout.header.n_families,
                    is_text ? spell_text_comments : spell_openmetrics_comments, all) < 0) {
        out->failed = true;
        return;
    }
    const char *comments = spelled_text(all, stream->family, &length);
    buffer_add(out, comments, length);
}

/* What all lines of one series have in common. */
typedef struct Stem {
    const char *name, *labels;
    size_t name_length, labels_length;
} Stem;

/* The most that a line has besides. */
#define LINE_EXTRA ((size_t)2 * NUMBER_MAX + sizeof("_bucket{,le=\"\"} \n"))

/* Inlined, so that copying a constant suffix costs no call. */
static inline char *put_line(char *p, const Stem *stem, const char *suffix,
                             const SnapshotValue *value) {
    p = mempcpy(mempcpy(p, stem->name, stem->name_length), suffix, strlen(suffix));
    if (stem->labels_length > 0) {
        *p++ = '{';
        p = mempcpy(p, stem->labels, stem->labels_length);
        *p++ = '}';
    }
    *p++ = ' ';
    p = put_value(p, value);
    *p++ = '\n';
    return p;
}

static char *put_bucket_head(char *p, const Stem *stem) {
    p = stpcpy(mempcpy(p, stem->name, stem->name_length), "_bucket{");
    p = mempcpy(p, stem->labels, stem->labels_length);
    return stpcpy(p, stem->labels_length > 0 ? ",le=\"" : "le=\"");
}

static char *put_histogram(char *p, const MetricStream *stream, const SnapshotFamily *family,
                           const Stem *stem) {
    SnapshotValue count = {.kind = VALUE_INTEGER};
    ClassicHistogram histogram;

    if (!read_classic(stream->view, family, stream->series, &histogram))
        return p;
    const char *head = p;
    p = put_bucket_head(p, stem);
    size_t head_length = (size_t)(p - head);

    for (size_t bucket = 0; bucket < family->buckets.n; bucket++) {
        count.integer = histogram.counts[bucket];
        if (bucket > 0)
            p = mempcpy(p, head, head_length);
        p = put_value(stpcpy(stpcpy(p, stream->bounds[bucket]), "\"} "), &count);
        *p++ = '\n';
    }
    return put_line(put_line(p, stem, "_sum", &histogram.sum), stem, "_count", &count);
}

static char *put_sample(char *p, const MetricStream *stream, const SnapshotFamily *family,
                        const Stem *stem) {
    SnapshotValue value = view_sample(stream->view, family, stream->series, stream->now);

    if (value.kind == VALUE_ABSENT)
        return p;
    return family->type == METRIC_COUNTER ? put_line(p, stem, metric_suffix(METRIC_COUNTER), &value)
                                          : put_line(p, stem, "", &value);
}

void continue_text_family(MetricStream *stream, const SnapshotFamily *family, size_t enough,
                          Buffer *out) {
    const View *view = stream->view;
    const char *name = view_text(view, family->name);
    Stem stem = {name, .name_length = strlen(name)};
    size_t n_lines = lines_per_series(family->buckets);

    if (stream->series == 0)
        put_comments(stream, out);
    if (stream->series == 0 && family->type == METRIC_HISTOGRAM)
        spell_bounds(family->buckets, stream->bounds);
    do {
        stem.labels = spelled_labels(view, &view->mapping->text_labels,
                                     family->first_series + stream->series, &stem.labels_length);
        if (!buffer_reserve(out, n_lines * (stem.name_length + stem.labels_length + LINE_EXTRA)))
            continue;
        char *p = out->data + out->length;

        p = family->type == METRIC_HISTOGRAM ? put_histogram(p, stream, family, &stem)
                                             : put_sample(p, stream, family, &stem);
        out->length = (size_t)(p - out->data);
    } while (++stream->series < family->n_series && out->length < enough);
}
