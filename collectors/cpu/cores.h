/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"

/* The PMUs of the processor's cores: one, or one for each kind of core. */

#define CORE_PMUS_MAX 8

typedef struct CorePmus {
    const Pmu *items[CORE_PMUS_MAX];
    size_t n;
    bool none_at_all;
} CorePmus;

bool is_core_pmu(const char *name);
int find_core_pmus(Planner *planner, CorePmus *ret);

/* Whether one of the plan's events from the first on is for this PMU. */
bool is_planned_on(const Plan *plan, size_t first, const Pmu *pmu);
