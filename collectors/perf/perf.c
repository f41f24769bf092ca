/* SPDX-License-Identifier: MIT */
/* Every PMU in sysfs that has no collector of its own: uncore, energy, MSRs and so on. */
#include "collectors/perf/powervm.h"
#include "perf/plan/driver.h"

static Claim claims(const EventSpec *spec) {
    if (spec->form == FORM_PMU && streq(spec->base, "software"))
        return CLAIM_YES;
    return spec->form == FORM_PMU || spec->form == FORM_NAME ? CLAIM_MAYBE : CLAIM_NO;
}

/* sysfs does not say whether a PMU can run out of counters. These are known not to. */
static Sharing sharing_of(const Pmu *pmu) {
    static const char *const free_running[] = {
        "msr", "power", "power_core", "cstate_*", "uncore_*_free_running*", "pai_*"};

    if (streq(pmu->name, "software"))
        return SHARING_SOFTWARE;
    FOREACH(pattern, free_running, ELEMENTSOF(free_running))
        if (glob_matches(*pattern, pmu->name))
            return SHARING_PMU;
    return SHARING_MULTIPLEXED;
}

static int add(Planner *planner, Draft *draft) {
    labels_add(&draft->labels, LABEL_DEVICE, "pmu", draft->pmu->name);
    if (draft->parameter)
        labels_add_number(&draft->labels, LABEL_PLACE, draft->parameter, draft->index);
    draft->traits.sharing = sharing_of(draft->pmu);
    powervm_complete(draft);
    return plan_event(planner, draft);
}

static int resolve(Planner *planner, const EventSpec *spec) {
    return resolve_in_sysfs_or_fail(planner, spec, add);
}

static const PerfDriver driver = {
    /* DRAM traffic on Intel's servers, on its older and newer clients, and on AMD from Zen 4 on,
     * whose driver names no events. Energy is left out: it is a side channel. */
    .defaults = "uncore_imc/cas_count_*/, uncore_imc/data_reads/, uncore_imc/data_writes/, "
                "uncore_imc_free_running/data_read/, uncore_imc_free_running/data_write/, "
                "amd_umc/event=0x0a,rdwrmask=1,name=amd_umc_cas_count_read/, "
                "amd_umc/event=0x0a,rdwrmask=2,name=amd_umc_cas_count_write/, "
                "msr/aperf/, msr/mperf/",
    .claims = claims,
    .name = event_spec_name_with_pmu,
    .resolve = resolve,
    .list = list_in_sysfs,
    .range_of = powervm_range_of,
};

extern const Collector perf_collector;
const Collector perf_collector = {
    .type = {"perf", (const char *const[]){PERF_KEYS, TARGET_KEYS, NULL}},
    .sources = {{&perf_source, &driver}},
};
