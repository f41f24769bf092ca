/* SPDX-License-Identifier: MIT */
#include "base/duration.h"

#include <inttypes.h>
#include <strings.h>

/* Sorted from large to small. Of several names for one unit, the first is the one printed. */
static const struct {
    const char *name;
    usec_t size;
} units[] = {
    {"h", HOUR},         {"hour", HOUR},      {"hours", HOUR}, {"min", MINUTE}, {"m", MINUTE},
    {"minute", MINUTE},  {"minutes", MINUTE}, {"s", SECOND},   {"sec", SECOND}, {"second", SECOND},
    {"seconds", SECOND}, {"", SECOND},        {"ms", MSEC},    {"msec", MSEC},  {"us", 1},
};

usec_t clock_usec(clockid_t clock) {
    struct timespec ts;

    if (clock_gettime(clock, &ts) < 0)
        return 0;
    return (usec_t)ts.tv_sec * SECOND + (usec_t)ts.tv_nsec / 1000;
}

int duration_parse(const char *text, usec_t *ret) {
    size_t digits = strspn(text, "0123456789.");
    char *end;
    double number = strtod(text, &end);

    if (digits == 0 || end != text + digits)
        return -EINVAL;
    end += strspn(end, " \t");
    FOREACH(unit, units, ELEMENTSOF(units)) {
        if (strcasecmp(end, unit->name) != 0)
            continue;

        double duration = number * (double)unit->size + 0.5;
        if (duration > 1e18)
            return -ERANGE;
        *ret = (usec_t)duration;
        return 0;
    }
    return -EINVAL;
}

void duration_format(usec_t duration, Buffer *out) {
    if (duration == 0) {
        buffer_puts(out, "0s");
        return;
    }
    FOREACH(unit, units, ELEMENTSOF(units))
        if (duration % unit->size == 0) {
            buffer_printf(out, "%" PRIu64 "%s", duration / unit->size, unit->name);
            return;
        }
}
