/* SPDX-License-Identifier: MIT */
#include "perf/plan/topology.h"

#define BIT(level) (1U << (level))

/* NULL for the levels that no label is made of. */
static const char *const level_names[N_LEVELS] = {
    [LEVEL_DRAWER] = "drawer", [LEVEL_BOOK] = "book",       [LEVEL_SOCKET] = "socket",
    [LEVEL_DIE] = "die",       [LEVEL_CLUSTER] = "cluster", [LEVEL_CORE] = "core"};

/* A core or a socket. */
typedef struct Unit {
    int first_cpu;
    int numbers[N_LEVELS];
} Unit;

static int compare_units(const void *a, const void *b, void *levels) {
    const Unit *x = a, *y = b;

    for (Level level = 0; level < N_LEVELS; level++)
        if ((*(unsigned *)levels & BIT(level)) && x->numbers[level] != y->numbers[level])
            return x->numbers[level] < y->numbers[level] ? -1 : 1;
    return 0;
}

static bool tell_apart(Unit *units, size_t n, unsigned levels) {
    if (n > 1)
        qsort_r(units, n, sizeof(Unit), compare_units, &levels);
    for (size_t i = 1; i < n; i++)
        if (compare_units(&units[i - 1], &units[i], &levels) == 0)
            return false;
    return true;
}

/* Returns whether every unit has a number at this level. */
static bool read_level(const char *sysfs, Unit *units, size_t n, Level level) {
    FOREACH(unit, units, n)
        if ((unit->numbers[level] = machine_unit_of(sysfs, unit->first_cpu, level)) < 0)
            return false;
    return true;
}

/* Takes every larger level, then drops those that are not needed, the smallest first. */
static void add_levels(Topology *topology, Unit *units, size_t n) {
    unsigned usual = topology->levels, levels = usual;

    for (Level level = 0; level < topology->unit; level++)
        if (level_names[level] && read_level(topology->sysfs, units, n, level))
            levels |= BIT(level);
    topology->by_sibling = !tell_apart(units, n, levels);
    if (topology->by_sibling)
        return;
    for (Level level = topology->unit; level-- > 0;)
        if (!(usual & BIT(level)) && tell_apart(units, n, levels & ~BIT(level)))
            levels &= ~BIT(level);
    topology->levels = levels;
}

int topology_find(const char *sysfs, const CpuSet *cpus, Level unit, Topology *ret) {
    AUTO_FREE Unit *units = NULL;
    size_t n = 0;

    *ret = (Topology){sysfs, unit, BIT(LEVEL_SOCKET) | BIT(unit)};
    CPUSET_FOREACH(cpu, cpus) {
        if (machine_first_sibling(sysfs, cpu, unit) != cpu)
            continue;
        Unit *found = APPEND(units, n);
        if (!found)
            return -ENOMEM;
        found->first_cpu = cpu;
    }
    if (read_level(sysfs, units, n, LEVEL_SOCKET) && read_level(sysfs, units, n, unit) &&
        !tell_apart(units, n, ret->levels))
        add_levels(ret, units, n);
    return 0;
}

int topology_add_labels(const Topology *topology, int cpu, LabelBuilder *labels) {
    for (Level level = 0; level < N_LEVELS; level++) {
        if (!(topology->levels & BIT(level)))
            continue;

        int number = level == topology->unit && topology->by_sibling
                         ? machine_first_sibling(topology->sysfs, cpu, level)
                         : machine_unit_of(topology->sysfs, cpu, level);
        if (number < 0)
            return number;
        labels_add_number(labels, LABEL_PLACE, level_names[level], number);
    }
    return 0;
}
