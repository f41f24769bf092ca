/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/cpu/models.h"
#include "perf/plan/components.h"

/* One kind of core, as a built-in metric sees it. */
typedef struct CoreView {
    Planner *planner;
    const Pmu *pmu;
    const Core *core;
    bool is_hybrid;
} CoreView;

/* Like expression_add(), for one of the core's formulas. -EINVAL if the core or its PMU lacks it.
 */
int view_expand(const CoreView *view, Expression *expression, const char *name, Error *error);

/* An input of such an expression, as in `events`. The caller frees it. */
char *view_event(const CoreView *view, const char *input);

/* Adds `pmu` on a hybrid processor. */
void view_add_labels(const CoreView *view, LabelBuilder *labels);

/* Reports a part of a metric that this kind of core does not have. That is no failure. */
int view_plan_lack(const CoreView *view, const char *name, const char *cause);
