/* SPDX-License-Identifier: MIT */
#include "collectors/cpumcf/facility.h"

#include "base/file.h"

const CounterSet counter_sets[N_SETS] = {
    [SET_BASIC] = {"basic", 0x02, 0, 31, 5},
    [SET_PROBLEM_STATE] = {"problem_state", 0x04, 32, 63, 37},
    [SET_CRYPTO] = {"crypto", 0x08, 64, 127, 83},
    [SET_EXTENDED] = {"extended", 0x01, 128, 287, 287},
    [SET_MT_DIAGNOSTIC] = {"mt_diagnostic", 0x20, 448, 495, 495},
};

const CounterSet *set_named(const char *name) {
    FOREACH(set, counter_sets, N_SETS)
        if (streq(set->name, name))
            return set;
    return NULL;
}

const CounterSet *set_of_counter(uint64_t number) {
    FOREACH(set, counter_sets, N_SETS)
        if (number >= set->first && number <= set->last)
            return set;
    return NULL;
}

/* Parses the prefix and a number, and returns the rest of the text. Returns NULL if either is
 * missing or the text is NULL, so that calls can be chained. */
static const char *take_number(const char *text, const char *prefix, int base, unsigned *ret) {
    const char *digits = text ? startswith(text, prefix) : NULL;
    char *end = NULL;

    if (digits)
        *ret = (unsigned)strtoul(digits, &end, base);
    return end == digits ? NULL : end;
}

int facility_read(const char *procfs, Facility *ret) {
    static const char head[] = "CPU-MF: Counter facility: version=";
    AUTO_FREE char *text = NULL;

    int r = read_text(&text, "%s/service_levels", procfs);
    if (r < 0)
        return r;

    const char *line = take_number(strstr(text, head), head, 10, &ret->first_version);
    line = take_number(line, ".", 10, &ret->second_version);
    return take_number(line, " authorization=", 16, &ret->authorization) ? 0 : -ENODEV;
}

bool facility_has_counter(const Facility *facility, unsigned number) {
    const CounterSet *set = set_of_counter(number);
    unsigned version = facility->second_version;

    if (!set || number > set->last_defined)
        return false;

    switch (set - counter_sets) {
    case SET_PROBLEM_STATE:
        return number <= 33 || facility->first_version < 3;
    case SET_CRYPTO:
        return version >= 6 || (version >= 1 && number <= 79);
    case SET_EXTENDED:
        return version >= 6 || (version >= 3 && number <= 255) || (version >= 2 && number <= 175) ||
               (version >= 1 && number <= 159);
    case SET_MT_DIAGNOSTIC:
        return version >= 4;
    default:
        return true;
    }
}
