/* SPDX-License-Identifier: MIT */
#include "collectors/cpu/topdown.h"

#include "metrics/naming.h"
#include "perf/counting/diagnose.h"

/* At level 2 one part of each category is counted, and the other is the rest. */
static const struct {
    const char *name, *part, *rest;
} categories[] = {
    {"retiring", "heavy_operations", "light_operations"},
    {"bad_speculation", "branch_mispredicts", "machine_clears"},
    {"frontend_bound", "fetch_latency", "fetch_bandwidth"},
    {"backend_bound", "memory_bound", "core_bound"},
    {"smt_contention"},
};

static int add_slots(const CoreView *view, Formula *formula, Output output, const char *parent,
                     const char *category) {
    const char *section = view->planner->discovery->section->name;
    LabelBuilder labels = {0};

    if (parent)
        labels_add(&labels, LABEL_KEY, "parent", parent);
    labels_add(&labels, LABEL_KEY, "category", category);
    output.metric = metric_name(section, parent ? "topdown2_slots" : "topdown_slots", NULL);
    output.help = strdup(
        parent ? "Pipeline slots by what became of them, within each top-down category."
               : "Pipeline slots by what became of them. The categories add up to all slots.");
    return formula_add_output(formula, output, labels.items);
}

static int add_level_1(const CoreView *view, Formula *formula, Error *error) {
    int base = view_expand(view, &formula->expression, "base", error);
    int r = base < 0 ? base : view_expand(view, &formula->expression, "whole", error);

    if (r < 0)
        return r;
    formula->base = formula->expression.steps[base].operands[0];
    formula->whole = (unsigned)r;
    /* The slots counter gives shares in steps of 0.4%, so with it 0 may be true. */
    formula->has_witness = formula_find_input(formula, "slots") == NO_INPUT;
    if (formula->has_witness &&
        (r = expression_add(&formula->expression, "cycles", NULL, NULL, error)) >= 0)
        formula->cycles = (unsigned)r;
    FOREACH(category, categories, ELEMENTSOF(categories)) {
        if (r < 0 || (!category->part && !core_formula(view->core, category->name)))
            continue;
        r = view_expand(view, &formula->expression, category->name, error);
        if (r >= 0)
            r = add_slots(view, formula, (Output){OUTPUT_SHARE, .step = (unsigned)r}, NULL,
                          category->name);
    }
    formula->witness = formula->outputs[0].step;
    return r;
}

/* Refuses a part with an event that the kernel refuses, so that it costs no more than that part. */
static int try_events(const CoreView *view, const Strings *inputs, Error *error) {
    FOREACH(input, inputs->items, inputs->n) {
        AUTO_FREE char *event = view_event(view, *input);

        int r = event ? planner_is_refused(view->planner, event) : -ENOMEM;
        if (r != 0)
            return r < 0 ? r : refuse(error, "the kernel refuses its event %s", *input);
    }
    return 0;
}

/* A formula that fails halfway leaves inputs behind, so it is tried on its own first. */
static int add_parts(const CoreView *view, Formula *formula, unsigned parent) {
    const char *parent_name = categories[parent].name, *part = categories[parent].part;
    CLEANUP(expression_done) Expression trial = {0};
    Error error = {0};
    char lacking[64];

    int r = view_expand(view, &trial, part, &error);
    if (r >= 0)
        r = try_events(view, &trial.inputs, &error);
    (void)snprintf(lacking, sizeof(lacking), "topdown2.%s", parent_name);
    if (r == -EINVAL)
        return view_plan_lack(view, lacking, error.text);
    if (r >= 0)
        r = view_expand(view, &formula->expression, part, &error);
    if (r >= 0)
        r = add_slots(view, formula, (Output){OUTPUT_PART, .step = (unsigned)r, .parent = parent},
                      parent_name, part);
    return r < 0 ? r
                 : add_slots(view, formula, (Output){OUTPUT_REST, .parent = parent}, parent_name,
                             categories[parent].rest);
}

/* KVM shows a guest all six of AMD's counters, but the host's watchdog may hold one. */
static unsigned counters_of_host(const CoreView *view) {
    Facts facts = {0};

    facts_gather(&facts, view->planner->discovery->config->procfs);
    return facts.virtual_machine && startswith(planner_processor(view->planner), "AuthenticAMD");
}

int plan_topdown(const CoreView *view, unsigned level, Error *error) {
    CLEANUP(formula_done) Formula formula = {0};
    AUTO_STRINGS Strings events = {0};
    LabelBuilder labels = {0};

    int r = add_level_1(view, &formula, error);
    if (r == -EINVAL)
        return 0;
    for (unsigned parent = 0; r >= 0 && level == 2 && categories[parent].part; parent++)
        r = add_parts(view, &formula, parent);
    FOREACH(input, formula.expression.inputs.items, formula.expression.inputs.n) {
        AUTO_FREE char *event = view_event(view, *input);

        if (r >= 0)
            r = event ? strings_add(&events, event) : -ENOMEM;
    }
    view_add_labels(view, &labels);
    if (r >= 0)
        r = plan_formula(view->planner,
                         &(FormulaRequest){level == 2 ? "topdown2" : "topdown", labels.items,
                                           events.items, .reserved = counters_of_host(view)},
                         &formula);
    return r < 0 ? r : 1;
}
