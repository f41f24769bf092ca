/* SPDX-License-Identifier: MIT */
#include "web/render/counters.h"

#include <math.h>
#include <time.h>

#include "web/render/buckets.h"

#define RATE_DIGITS 9
#define COVERAGE_DIGITS 6

#define CHARACTER_MAX (sizeof("\\u0000") - 1)

/* A snapshot's texts are valid UTF-8 already. Each byte takes CHARACTER_MAX at most. */
static char *put_string(char *out, const char *text) {
    *out++ = '"';
    for (; *text; text++) {
        if ((unsigned char)*text < ' ') {
            out += sprintf(out, "\\u%04x", (unsigned)*text);
            continue;
        }
        if (*text == '"' || *text == '\\')
            *out++ = '\\';
        *out++ = *text;
    }
    *out++ = '"';
    return out;
}

/* The empty text is null. */
static void put_field(const char *key, const char *text, Buffer *out) {
    buffer_printf(out, "\"%s\": ", key);
    if (!text[0])
        buffer_puts(out, "null");
    else if (buffer_reserve(out, strlen(text) * CHARACTER_MAX + 2))
        out->length = (size_t)(put_string(out->data + out->length, text) - out->data);
    buffer_puts(out, ", ");
}

static char *put_labels(char *out, const char *name) {
    while (*name) {
        const char *value = next_text(name);

        out = put_string(stpcpy(put_string(out, name), ": "), value);
        name = next_text(value);
        if (*name)
            out = stpcpy(out, ", ");
    }
    return out;
}

static char *put_optional(char *out, double value, int digits) {
    return isfinite(value) ? put_rounded(out, value, digits) : stpcpy(out, "null");
}

/* Leaves the object open. */
static void put_series(const View *view, size_t series, const SnapshotValue *value, Buffer *out) {
    uint32_t set = view->layout.series[series];
    size_t labels_length;

    (void)spelled_text(&view->mapping->text_labels, set, &labels_length);
    if (!buffer_reserve(out, labels_length * CHARACTER_MAX + (size_t)3 * NUMBER_MAX + 64))
        return;
    char *p = put_labels(stpcpy(out->data + out->length, "{\"labels\": {"),
                         view_text(view, view->layout.label_sets[set]));
    p = put_value(stpcpy(p, "}, \"value\": "), value);
    p = put_optional(stpcpy(p, ", \"rate\": "), value->rate, RATE_DIGITS);
    p = put_optional(stpcpy(p, ", \"coverage\": "), value->coverage, COVERAGE_DIGITS);
    out->length = (size_t)(p - out->data);
}

static void put_histogram(const CounterStream *stream, const SnapshotFamily *family, size_t i,
                          Buffer *out) {
    const SnapshotValue *values = view_values(stream->view, family, i);
    size_t n_numbers = (size_t)2 * family->buckets.n + N_NATIVE_VALUES;
    ClassicHistogram classic;

    if (!read_classic(stream->view, family, i, &classic) ||
        !buffer_reserve(out, n_numbers * (NUMBER_MAX + 16)))
        return;
    char *p = put_value(stpcpy(out->data + out->length, ", \"count\": "), &values[NATIVE_COUNT]);
    p = put_value(stpcpy(p, ", \"sum\": "), &classic.sum);
    for (size_t j = 0; j < N_QUANTILES; j++) {
        const SnapshotValue *quantile = &values[NATIVE_QUANTILES + j];

        p += sprintf(p, ", \"p%u\": ", quantile_percent(j));
        p = quantile->kind == VALUE_ABSENT ? stpcpy(p, "null") : put_value(p, quantile);
    }
    p = stpcpy(p, ", \"buckets\": {");
    for (size_t j = 0; j < family->buckets.n; j++) {
        p = stpcpy(stpcpy(stpcpy(p, j > 0 ? ", \"" : "\""), stream->bounds[j]), "\": ");
        p = put_value(p, &(SnapshotValue){.integer = classic.counts[j], .kind = VALUE_INTEGER});
    }
    *p++ = '}';
    out->length = (size_t)(p - out->data);
}

static bool is_selected(const CounterStream *stream, const SnapshotFamily *family,
                        const char *name) {
    const View *view = stream->view;
    bool named = stream->names.n == 0;

    FOREACH(pattern, stream->names.items, stream->names.n)
        named |= glob_matches(*pattern, name);
    return named && family->section != 0 &&
           (family->type != METRIC_HISTOGRAM || family->buckets.native) &&
           view_has_values(view, family) &&
           (stream->collectors.n == 0 ||
            strings_contain(&stream->collectors, view_text(view, family->collector)));
}

static bool open_family(CounterStream *stream, const SnapshotFamily *family, Buffer *out) {
    const View *view = stream->view;
    AUTO_FREE char *name =
        format_text("%s%s", view_text(view, family->name), metric_suffix(family->type));

    out->failed |= !name;
    if (!name || !is_selected(stream, family, name))
        return false;
    buffer_puts(out, stream->has_families ? ",\n{" : "\n{");
    stream->has_families = true;
    put_field("name", name, out);
    put_field("collector", view_text(view, family->collector), out);
    put_field("section", view_text(view, family->section), out);
    put_field("event", view_text(view, family->event), out);
    put_field("type", metric_type_name(family->type), out);
    put_field("unit", view_text(view, family->unit), out);
    buffer_puts(out, "\"series\": [");
    if (family->buckets.native)
        spell_bounds(family->buckets, stream->bounds);
    stream->series = 0;
    stream->has_series = false;
    return true;
}

static void put_head(usec_t wall_time, Buffer *out) {
    time_t seconds = (time_t)(wall_time / SECOND);
    struct tm tm = {0};
    char date[32];

    (void)gmtime_r(&seconds, &tm);
    (void)strftime(date, sizeof(date), "%Y-%m-%dT%H:%M:%S", &tm);
    buffer_printf(out, "{\"time\": \"%s.%03uZ\", \"counters\": [", date,
                  (unsigned)(wall_time % SECOND / MSEC));
}

static void put_next_series(CounterStream *stream, const SnapshotFamily *family, Buffer *out) {
    size_t i = stream->series++;
    const SnapshotValue *value = view_values(stream->view, family, i);

    if (value->kind == VALUE_ABSENT)
        return;
    buffer_puts(out, stream->has_series ? ",\n  " : "\n  ");
    stream->has_series = true;
    put_series(stream->view, family->first_series + i, value, out);
    if (family->buckets.native)
        put_histogram(stream, family, i, out);
    buffer_putc(out, '}');
}

/* Returns the state that follows. */
static StreamState step(CounterStream *stream, Buffer *out) {
    const Layout *layout = &stream->view->layout;
    const SnapshotFamily *family = &layout->families[stream->family];

    if (stream->state == STREAM_AT_START) {
        put_head(stream->view->info.wall_time, out);
        return STREAM_BETWEEN_FAMILIES;
    }
    if (stream->family == layout->header.n_families) {
        buffer_puts(out, "\n]}\n");
        return STREAM_AT_END;
    }
    if (stream->state == STREAM_BETWEEN_FAMILIES) {
        if (open_family(stream, family, out))
            return STREAM_IN_FAMILY;
    } else if (stream->series < family->n_series) {
        put_next_series(stream, family, out);
        return STREAM_IN_FAMILY;
    } else
        buffer_puts(out, "]}");
    stream->family++;
    return STREAM_BETWEEN_FAMILIES;
}

void counter_stream_next(CounterStream *stream, size_t wanted, Buffer *out) {
    size_t start = out->length;

    while (stream->state != STREAM_AT_END && out->length - start < wanted)
        stream->state = step(stream, out);
}

void counter_stream_done(CounterStream *stream) {
    view_unref(stream->view);
    strings_done(&stream->collectors);
    strings_done(&stream->names);
}
