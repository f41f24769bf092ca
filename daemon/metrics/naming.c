/* SPDX-License-Identifier: MIT */
#include "metrics/naming.h"

#include <math.h>

#include "base/text.h"

static void append_words(Buffer *name, const char *text) {
    bool between_words = true;

    for (; *text; text++) {
        if (!isalnum((unsigned char)*text)) {
            between_words = true;
            continue;
        }
        if (between_words)
            buffer_putc(name, '_');
        between_words = false;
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
