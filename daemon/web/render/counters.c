/* SPDX-License-Identifier: MIT */
#include "web/render/counters.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "web/render/number.h"

#define RATE_DIGITS 9
#define COVERAGE_DIGITS 6

#define CHARACTER_MAX (sizeof("\\u0000") - 1)

static char *put_character(char *out, char c) {
    if ((unsigned char)c < ' ')
        return out + sprintf(out, "\\u%04x", (unsigned)c);
    *out = c;
    return out + 1;
}

/* A snapshot's texts are valid UTF-8 already. The empty one is null. */
static void put_field(const char *key, const char *text, Buffer *out) {
    buffer_printf(out, "\"%s\": %s", key, text[0] ? "\"" : "null, ");
    if (!text[0])
        return;
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_putc(out, '\\');
        char character[CHARACTER_MAX + 1];
        buffer_add(out, character, (size_t)(put_character(character, *text) - character));
    }
    buffer_puts(out, "\", ");
}

/* A label's value is escaped as JSON wants it, but for control characters. */
static char *put_labels(char *out, const char *labels) {
    for (; *labels; labels++) {
        *out++ = '"';
        while (*labels != '=')
            *out++ = *labels++;
        out = stpcpy(out, "\": \"");
        for (labels += 2; *labels != '"'; labels++) {
            if (*labels == '\\')
                *out++ = *labels++;
            out = put_character(out, *labels);
        }
        out = labels[1] ? stpcpy(out, "\", ") : stpcpy(out, "\"");
        labels += labels[1] != '\0';
    }
    return out;
}

static char *put_optional(char *out, double value, int digits) {
    return isfinite(value) ? put_rounded(out, value, digits) : stpcpy(out, "null");
}

static void put_series(const View *view, size_t index, Buffer *out) {
    const SnapshotValue *value = &view->values[index];
    const SnapshotSeries *series = &view->layout.series[index];

    if (!buffer_reserve(out, series->labels_length * CHARACTER_MAX + (size_t)3 * NUMBER_MAX + 64))
        return;
    char *p = put_labels(stpcpy(out->data + out->length, "{\"labels\": {"),
                         view_text(view, series->labels));
    p = put_value(stpcpy(p, "}, \"value\": "), value);
    p = put_optional(stpcpy(p, ", \"rate\": "), value->rate, RATE_DIGITS);
    p = put_optional(stpcpy(p, ", \"coverage\": "), value->coverage, COVERAGE_DIGITS);
    *p++ = '}';
    out->length = (size_t)(p - out->data);
}

static bool is_selected(const CounterStream *stream, const SnapshotFamily *family,
                        const char *name) {
    const View *view = stream->view;
    bool named = stream->names.n == 0;

    FOREACH(pattern, stream->names.items, stream->names.n)
        named |= glob_matches(*pattern, name);
    return named && family->section != 0 && family->type != METRIC_HISTOGRAM &&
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
    buffer_puts(out, TAKE(stream->has_families, true) ? ",\n{" : "\n{");
    put_field("name", name, out);
    put_field("collector", view_text(view, family->collector), out);
    put_field("section", view_text(view, family->section), out);
    put_field("event", view_text(view, family->event), out);
    put_field("type", metric_type_name(family->type), out);
    put_field("unit", view_text(view, family->unit), out);
    buffer_puts(out, "\"series\": [");
    stream->series = family->first_series;
    stream->has_series = false;
    return true;
}

static void step(CounterStream *stream, Buffer *out) {
    const SnapshotFamily *family = &stream->view->layout.families[stream->family];

    if (!stream->in_family) {
        stream->in_family = open_family(stream, family, out);
        stream->family += !stream->in_family;
    } else if (stream->series == family->first_series + family->n_series) {
        buffer_puts(out, "]}");
        stream->in_family = false;
        stream->family++;
    } else if (stream->view->values[stream->series++].kind != VALUE_ABSENT) {
        buffer_puts(out, TAKE(stream->has_series, true) ? ",\n  " : "\n  ");
        put_series(stream->view, stream->series - 1, out);
    }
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

void counter_stream_next(CounterStream *stream, size_t wanted, Buffer *out) {
    size_t start = out->length, n_families = stream->view->layout.header.n_families;

    if (!TAKE(stream->started, true))
        put_head(stream->view->info.wall_time, out);
    while (stream->family < n_families && out->length - start < wanted)
        step(stream, out);
    if (stream->family == n_families && !TAKE(stream->finished, true))
        buffer_puts(out, "\n]}\n");
}

void counter_stream_done(CounterStream *stream) {
    view_unref(stream->view);
    strings_done(&stream->collectors);
    strings_done(&stream->names);
}
