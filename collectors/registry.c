/* SPDX-License-Identifier: MIT */
#include "collectors/registry.h"

/* One line for each collector; it defines NAME_collector. */
#define COLLECTORS(X) \
    X(cpu)            \
    X(soft)           \
    X(perf)           \
    X(amdgpu)         \
    X(ppc_imc)        \
    X(cpumcf)         \
    X(resctrl)        \
    X(cgroup)         \
    X(trace)

#define DECLARE(name) extern const Collector name##_collector;
#define ADDRESS(name) &name##_collector,

COLLECTORS(DECLARE)

const Collector *const collectors[] = {COLLECTORS(ADDRESS) NULL};
