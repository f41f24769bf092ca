/* SPDX-License-Identifier: MIT */
#include "collectors/perf/powervm.h"

/* A group is read in one call, whose request and answer must each fit into 4 KiB. */
#define EVENTS_PER_CALL 32
#define UNITS_MAX 65536

static Failure *explain(int error) {
    if (error == -EACCES || error == -EPERM)
        return failure_new(
            REASON_PERMISSION, error,
            "on the HMC, enable 'performance information collection' for this partition",
            "the hypervisor does not let this partition see these counters");
    if (error == -EIO)
        return failure_new(REASON_IO, error, "check that the chip, core or partition exists",
                           "the hypervisor call for this counter failed");
    return NULL;
}

void powervm_complete(Draft *draft) {
    if (!streq(draft->pmu->name, "hv_24x7") && !streq(draft->pmu->name, "hv_gpci"))
        return;
    draft->reach = REACH_DEVICE;
    draft->traits.sharing = SHARING_PMU;
    draft->traits.batch_max = EVENTS_PER_CALL;
    draft->traits.explain = explain;
}

unsigned powervm_range_of(const Pmu *pmu, const char *term) {
    static const char *const factors[] = {"sockets", "chipspersocket", "coresperchip"};
    size_t n_factors = streq(term, "chip") ? 2 : streq(term, "core") ? 3 : 0;
    long long range = n_factors > 0, factor;

    FOREACH(file, factors, n_factors)
        if (read_integer(&factor, "%s/interface/%s", pmu->path, *file) < 0 || factor <= 0 ||
            factor > UNITS_MAX || (range *= factor) > UNITS_MAX)
            return 0;
    return (unsigned)range;
}
