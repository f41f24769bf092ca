/* SPDX-License-Identifier: MIT */
#include "metrics/naming.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

static void append_words(Buffer *name, const char *text) {
    bool between_words = true;

    for (; *text; text++) {
        if (!isalnum((unsigned char)*text)) {
            between_words = true;
            continue;
        }
        if (TAKE(between_words, false))
            buffer_putc(name, '_');
        buffer_putc(name, (char)tolower((unsigned char)*text));
    }
}

char *metric_name(const char *section, const char *event, const char *unit) {
    AUTO_BUFFER Buffer suffix = {0};
    Buffer name = {0};

    buffer_puts(&name, "pmud");
    append_words(&name, section);
    size_t prefix_length = name.length;
    append_words(&name, event);
    if (endswith(or_empty(buffer_text(&name)), "_total") &&
        name.length - strlen("_total") > prefix_length)
        name.length -= strlen("_total");

    append_words(&suffix, or_empty(unit));
    if (!buffer_text(&suffix))
        name.failed = true;
    else if (!endswith(or_empty(buffer_text(&name)), suffix.data))
        buffer_puts(&name, suffix.data);
    return buffer_take(&name);
}

const char *base_unit(const char *unit, double *scale) {
    static const struct {
        const char *name, *base;
        double factor;
    } units[] = {
        {"ns", "seconds", 1e-9},   {"us", "seconds", 1e-6},  {"ms", "seconds", 1e-3},
        {"msec", "seconds", 1e-3}, {"s", "seconds", 1},      {"B", "bytes", 1},
        {"Bytes", "bytes", 1},     {"KiB", "bytes", 0x1p10}, {"MiB", "bytes", 0x1p20},
        {"GiB", "bytes", 0x1p30},  {"kB", "bytes", 1e3},     {"MB", "bytes", 1e6},
        {"GB", "bytes", 1e9},      {"Joules", "joules", 1},  {"mJ", "joules", 1e-3},
        {"uJ", "joules", 1e-6},    {"Watts", "watts", 1},    {"mWatts", "watts", 1e-3},
        {"C", "celsius", 1},       {"MHz", "hertz", 1e6},
    };

    FOREACH(known, units, ELEMENTSOF(units))
        if (unit && streq(unit, known->name)) {
            *scale *= known->factor;
            unit = known->base;
            break;
        }

    /* Drivers print scales to ten digits: 3.814697266e-6 MiB means 4 bytes. */
    if (*scale >= 0.5 && *scale < 0x1p53) {
        double whole = (double)(uint64_t)(*scale + 0.5);

        if (fabs(*scale - whole) < whole * 1e-9)
            *scale = whole;
    }
    return unit && unit[0] ? unit : NULL;
}

static void append_text(Buffer *out, const char *text, bool in_quotes) {
    while (*text) {
        size_t length = utf8_length(text);

        if (length == 0 || startswith(text, REPLACEMENT_CHARACTER)) {
            buffer_printf(out, REPLACEMENT_CHARACTER "%02x", (unsigned char)*text++);
        } else if (in_quotes && strchr("\\\"\n", *text)) {
            buffer_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
            text++;
        } else {
            buffer_add(out, text, length);
            text += length;
        }
    }
}

void append_utf8(Buffer *out, const char *text) {
    append_text(out, text, false);
}

void labels_add(Buffer *labels, const char *name, const char *value) {
    labels_join(labels, name);
    buffer_puts(labels, "=\"");
    append_text(labels, value, true);
    buffer_putc(labels, '"');
}

void labels_add_number(Buffer *labels, const char *name, long long value) {
    labels_join(labels, name);
    buffer_printf(labels, "=\"%lld\"", value);
}

void labels_join(Buffer *labels, const char *more) {
    if (!more || !more[0])
        return;
    if (labels->length > 0)
        buffer_putc(labels, ',');
    buffer_puts(labels, more);
}

bool labels_next(const char **cursor, Label *ret) {
    const char *start = *cursor, *end = strchr(start, '=');

    if (!end)
        return false;
    *ret = (Label){start, (size_t)(end - start)};
    for (end += 2; *end != '"'; end++)
        end += *end == '\\';
    ret->length = (size_t)(++end - start);
    *cursor = end + (*end == ',');
    return true;
}

Label labels_find(const char *labels, Label like) {
    for (Label label; labels_next(&labels, &label);)
        if (label.name_length == like.name_length &&
            memcmp(label.text, like.text, like.name_length) == 0)
            return label;
    return (Label){0};
}

void labels_copy(Buffer *labels, Label label) {
    if (labels->length > 0)
        buffer_putc(labels, ',');
    buffer_add(labels, label.text, label.length);
}

LabelKind label_kind(Label label) {
    static const char *const targets[] = {"cgroup",  "depth",  "pod_uid", "container_id",
                                          "process", "thread", NULL};
    static const char *const places[] = {"cpu",  "core",   "numa_node", "socket",
                                         "chip", "domain", "cache",     NULL};
    char name[32];

    (void)snprintf(name, sizeof(name), "%.*s", (int)label.name_length, label.text);
    return in_list(targets, name)  ? LABEL_TARGET
           : in_list(places, name) ? LABEL_PLACE
                                   : LABEL_DEVICE;
}
