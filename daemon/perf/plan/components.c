/* SPDX-License-Identifier: MIT */
#include "perf/plan/components.h"

#include "perf/plan/fitting.h"
#include "perf/plan/routing.h"

int plan_component(Planner *planner, const Component *component) {
    CLEANUP(event_specs_done) EventSpecs specs = {0};
    AUTO_FREE char *text = strdup(component->text);
    const Component *outer = planner->component;
    Error error = {0};

    planner->component = component;
    planner->tells_turns = true;
    int r = text ? event_specs_parse(&(Item){.text = text}, &specs, &error) : -ENOMEM;
    if (r == -EINVAL)
        r = plan_fail(planner, planner->written, REASON_UNSUPPORTED, "choose another metric", "%s",
                      error.text);
    else if (r >= 0)
        r = route_event(planner, specs.items);
    planner->component = outer;
    return r;
}

/* The failure of one of the events from the first on, or NULL. */
static Failure *find_failure(const Plan *plan, size_t first) {
    for (size_t i = first; i < plan->n_events; i++)
        if (plan->events[i].failure)
            return failure_ref(plan->events[i].failure);
    return NULL;
}

int planner_count_events(Planner *planner, const char *text) {
    Plan *plan = planner->plan;
    size_t first = plan->n_events;
    int n = 0;

    int r = plan_component(planner, &(Component){text});
    AUTO_FAILURE Failure *failure = find_failure(plan, first);
    for (size_t i = first; !failure && i < plan->n_events; i++)
        n += !is_hidden(&plan->events[i]);
    plan_truncate(plan, first);
    return r < 0 ? r : n;
}

int planner_is_refused(Planner *planner, const char *text) {
    Plan *plan = planner->plan;
    size_t first = plan->n_events;

    int r = plan_component(planner, &(Component){text});
    bool is_refused =
        r >= 0 && plan->n_events > first && kernel_refuses(planner, &plan->events[first]);
    plan_truncate(plan, first);
    return r < 0 ? r : is_refused;
}

static int plan_input(Planner *planner, const FormulaRequest *request, PlannedFormula *formula,
                      unsigned input, const char *text) {
    return plan_component(planner,
                          &(Component){text, request->name, request->name, "", request->labels,
                                       .formula = formula, .input = input});
}

/* Returns 0 if one of them has failed, and then leaves only that failure. */
static int plan_inputs(Planner *planner, const FormulaRequest *request, PlannedFormula *formula) {
    const Strings *inputs = &formula->formula.expression.inputs;
    size_t first = planner->plan->n_events;

    for (unsigned i = 0; i < inputs->n; i++) {
        size_t before = planner->plan->n_events;

        int r =
            request->events[i] ? plan_input(planner, request, formula, i, request->events[i]) : 0;
        AUTO_FAILURE Failure *failure = find_failure(planner->plan, before);
        if (r < 0)
            return r;
        if (!failure)
            continue;

        bool fails_if_alone = planner->plan->events[before].fails_if_alone;
        plan_truncate(planner->plan, first);
        r = plan_failure_as(planner, request->name,
                            failure_new(failure->reason, failure->error, failure->remedy,
                                        "it needs %s, but %s", inputs->items[i], failure->cause));
        if (r >= 0)
            planner->plan->events[first].fails_if_alone = fails_if_alone;
        return r;
    }
    if (planner->plan->n_events > first)
        return 1;
    return plan_failure_as(planner, request->name,
                           failure_new(REASON_UNSUPPORTED, 0, "choose another metric",
                                       "on this machine it is a constant, and counts nothing"));
}

/* Counts the base once more in each later group. */
static int add_bases(Planner *planner, const FormulaRequest *request, PlannedFormula *planned,
                     const Fitting *fitting) {
    Formula *formula = &planned->formula;
    size_t n = formula->expression.inputs.n;
    Plan *plan = planner->plan;

    formula->bases = malloc(n * sizeof(unsigned));
    if (!formula->bases)
        return -ENOMEM;
    FOREACH(base, formula->bases, n)
        *base = NO_INPUT;
    FOREACH(group, fitting->with_base, fitting->n_with_base) {
        unsigned input = (unsigned)(n + formula->n_bases++);
        size_t before = plan->n_events;

        FOREACH(event, plan->events + fitting->first, before - fitting->first)
            if (event->group == *group && event->formula)
                formula->bases[event->input] = input;
        int r = plan_input(planner, request, planned, input, request->events[formula->base]);
        if (r < 0)
            return r;
        FOREACH(event, plan->events + before, plan->n_events - before)
            event->group = *group;
    }
    return 0;
}

static int group_inputs(Planner *planner, const FormulaRequest *request, PlannedFormula *planned,
                        size_t first) {
    const Formula *formula = &planned->formula;
    Fitting fitting = {first, NO_BASE, request->reserved};

    for (size_t i = first; formula->has_shares && i < planner->plan->n_events; i++)
        if (planner->plan->events[i].formula && planner->plan->events[i].input == formula->base)
            fitting.base = i;
    int r = fit_groups(planner, &fitting);
    if (r >= 0 && fitting.n_with_base > 0)
        r = add_bases(planner, request, planned, &fitting);
    free(fitting.with_base);
    return r;
}

static bool is_planned(const Plan *plan, const FormulaRequest *request) {
    FOREACH(other, plan->formulas, plan->n_formulas)
        if (streq((*other)->name, request->name) &&
            labels_compare((*other)->labels, request->labels) == 0)
            return true;
    return false;
}

int plan_formula(Planner *planner, const FormulaRequest *request, Formula *formula) {
    Plan *plan = planner->plan;
    size_t first = plan->n_events;

    if (is_planned(plan, request))
        return 0;
    AUTO_FREE PlannedFormula *fresh = malloc(sizeof(PlannedFormula));
    if (!fresh || !APPEND(plan->formulas, plan->n_formulas))
        return -ENOMEM;
    *fresh = (PlannedFormula){.formula = *formula,
                              .name = strdup(request->name),
                              .labels = labels_copy(request->labels),
                              .in_total = request->in_total};
    *formula = (Formula){0};
    PlannedFormula *planned = plan->formulas[plan->n_formulas - 1] = TAKE_PTR(fresh);
    if (!planned->name || !planned->labels)
        return -ENOMEM;

    int r = plan_inputs(planner, request, planned);
    return r <= 0 ? r : group_inputs(planner, request, planned, first);
}
