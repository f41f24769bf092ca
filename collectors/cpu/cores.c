/* SPDX-License-Identifier: MIT */
#include "collectors/cpu/cores.h"

bool is_core_pmu(const char *name) {
    static const char *const patterns[] = {"cpu", "cpu_*", "armv[789]*", "apple_*_pmu"};

    FOREACH(pattern, patterns, ELEMENTSOF(patterns))
        if (glob_matches(*pattern, name))
            return true;
    return false;
}

int find_core_pmus(Planner *planner, CorePmus *ret) {
    PmuSet *pmus = &planner->pmus;

    *ret = (CorePmus){.none_at_all = true};
    FOREACH(pmu, pmus->names.items, pmus->names.n) {
        /* s390 counts generic events too, on a PMU that has a collector of its own. */
        ret->none_at_all &= !is_core_pmu(*pmu) && !streq(*pmu, "cpum_cf");
        if (!is_core_pmu(*pmu) || ret->n == CORE_PMUS_MAX)
            continue;

        int r = pmu_set_get(pmus, *pmu, &ret->items[ret->n++]);
        if (r < 0)
            return r;
    }
    return 0;
}

bool is_planned_on(const Plan *plan, size_t first, const Pmu *pmu) {
    for (size_t i = first; i < plan->n_events; i++)
        if (plan->events[i].pmu_identity == pmu->identity)
            return true;
    return false;
}
