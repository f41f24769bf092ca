/* SPDX-License-Identifier: MIT */
#include "base/cpuset.h"

#include <ctype.h>

#define WORDS (CPUS_MAX / 64)

static const char *skip_blanks(const char *text) {
    return text + strspn(text, " \t");
}

static int take_number(const char **text) {
    char *end;

    *text = skip_blanks(*text);
    if (!isdigit((unsigned char)**text))
        return -EINVAL;

    unsigned long number = strtoul(*text, &end, 10);
    *text = skip_blanks(end);
    return number < CPUS_MAX ? (int)number : -ERANGE;
}

int cpuset_parse(const char *text, CpuSet *ret) {
    CpuSet set = {0};

    for (text = skip_blanks(text); *text; text = skip_blanks(text)) {
        int first = take_number(&text), last = first;

        if (first >= 0 && *text == '-') {
            text++;
            last = take_number(&text);
        }
        if (last < 0)
            return last;
        if (last < first || (*text && *text != ','))
            return -EINVAL;
        if (*text == ',')
            text++;
        for (int cpu = first; cpu <= last; cpu++)
            cpuset_add(&set, cpu);
    }
    *ret = set;
    return 0;
}

void cpuset_format(const CpuSet *set, Buffer *out) {
    const char *separator = "";

    CPUSET_FOREACH(cpu, set) {
        if (!cpuset_has(set, cpu - 1))
            buffer_printf(out, "%s%d", separator, cpu);
        else if (!cpuset_has(set, cpu + 1))
            buffer_printf(out, "-%d", cpu);
        separator = ",";
    }
}

bool cpuset_has(const CpuSet *set, int cpu) {
    return cpu >= 0 && cpu < CPUS_MAX && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

bool cpuset_is_empty(const CpuSet *set) {
    return cpuset_next(set, 0) < 0;
}

int cpuset_next(const CpuSet *set, int cpu) {
    for (; cpu < CPUS_MAX; cpu = (cpu / 64 + 1) * 64) {
        uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

void cpuset_unite(CpuSet *set, const CpuSet *other) {
    for (size_t i = 0; i < WORDS; i++)
        set->words[i] |= other->words[i];
}

void cpuset_intersect(CpuSet *set, const CpuSet *other) {
    for (size_t i = 0; i < WORDS; i++)
        set->words[i] &= other->words[i];
}

void cpuset_subtract(CpuSet *set, const CpuSet *other) {
    for (size_t i = 0; i < WORDS; i++)
        set->words[i] &= ~other->words[i];
}
