/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"

/* Metrics that a collector makes of other events, whichever collector knows those. For the
 * FORM_BUNDLE event that is being resolved. */

typedef struct Component {
    const char *text; /* one event, as in `events` */
    /* The rest is optional. With a name it is no event of its own, and these replace what its
     * collector says. Those of one name add up. */
    const char *name;  /* in the log and the API */
    const char *event; /* the EVENT of the metric's name */
    const char *help;
    const Label *labels;
    const char *unit;
    double scale;

    /* For plan_formula(). */
    PlannedFormula *formula;
    unsigned input;
} Component;

int plan_component(Planner *planner, const Component *component);

/* How many events the text stands for on this machine: 0 if it cannot be resolved. Plans nothing.
 */
int planner_count_events(Planner *planner, const char *text);

/* Whether the kernel will never open the event. Plans nothing. */
int planner_is_refused(Planner *planner, const char *text);

typedef struct FormulaRequest {
    const char *name;
    const Label *labels;
    char *const *events; /* for each input of the formula, an event as in `events`; or NULL */
    bool in_total;       /* see PlannedFormula */
    unsigned reserved;   /* see Fitting */
} FormulaRequest;

/* Plans the formula's inputs in groups that fit the counters, or else its failure. It leaves the
 * formula empty, and does nothing more if there is one of that name and those labels. */
int plan_formula(Planner *planner, const FormulaRequest *request, Formula *formula);
