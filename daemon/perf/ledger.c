/* SPDX-License-Identifier: MIT */
#include "perf/ledger.h"

static size_t n_calculations_of(const Ledger *ledger, const PlannedFormula *formula) {
    return formula->is_by_target == ledger->is_of_machine ? 0 : formula->n_calculations;
}

static int add_calculation(Ledger *ledger, Source *source, const PlannedFormula *formula,
                           const Target *target, const Label *place) {
    LabelBuilder labels = {0};

    if (!APPEND(ledger->calculations, ledger->n_calculations))
        return -ENOMEM;
    labels_add_all(&labels, target ? target->labels : NULL);
    labels_add_all(&labels, formula->labels);
    labels_add_all(&labels, place);
    return calculation_new(&source->services->store, &source->metrics, &formula->formula,
                           formula->name, labels.items, target != NULL,
                           &ledger->calculations[ledger->n_calculations - 1]);
}

static int add_inputs(Ledger *ledger, const PlannedFormula *formula, Calculation **calculations) {
    int r = 0;

    FOREACH(event, ledger->plan->events, ledger->plan->n_events)
        for (unsigned sum = 0; r >= 0 && event->formula == formula && sum < event->cpu_map->n_sums;
             sum++)
            r = calculation_add_input(calculations[formula->in_total ? 0 : sum], event->input,
                                      ledger->series[event->first_series + 2 + sum]);
    return r;
}

static int add_formula(Ledger *ledger, Source *source, const PlannedFormula *formula,
                       const Target *target) {
    size_t first = ledger->n_calculations;
    int r = formula->in_total ? add_calculation(ledger, source, formula, target, NULL) : 0;

    /* The sums are numbered in the order of their first places. */
    FOREACH(place, formula->cpu_map->places, formula->in_total ? 0 : formula->cpu_map->n_places)
        if (r >= 0 && place->sum == ledger->n_calculations - first)
            r = add_calculation(ledger, source, formula, target, place->labels);
    if (r < 0 || ledger->n_calculations == first)
        return r;
    return add_inputs(ledger, formula, ledger->calculations + first);
}

int ledger_new(const Bindings *list, const Plan *plan, const Target *target, Ledger **ret) {
    Ledger *ledger = *ret = malloc(sizeof(Ledger));

    if (!ledger)
        return -ENOMEM;
    *ledger = (Ledger){plan, calloc(plan->n_series + 1, sizeof(Series *)), !target};
    int r = ledger->series ? target_series_acquire(list, plan, target, ledger->series) : -ENOMEM;
    FOREACH(formula, plan->formulas, plan->n_formulas)
        if (r >= 0 && n_calculations_of(ledger, *formula) > 0)
            r = add_formula(ledger, list->source, *formula, target);
    return r;
}

void ledger_free(Ledger *ledger) {
    if (!ledger)
        return;
    FOREACH(calculation, ledger->calculations, ledger->n_calculations)
        calculation_free(*calculation);
    FOREACH(series, ledger->series, ledger->plan->n_series)
        series_release(series);
    free(ledger->calculations);
    free(ledger->series);
    free(ledger);
}

void ledger_end_interval(const Ledger *ledger, usec_t time) {
    FOREACH(calculation, ledger->calculations, ledger->n_calculations)
        calculation_end_interval(*calculation, time);
}

void ledger_hide_failed(const Ledger *ledger) {
    FOREACH(calculation, ledger->calculations, ledger->n_calculations)
        calculation_hide_failed(*calculation);
}

static Failure *explain(const Calculation *calculation) {
    const char *taken = calculation_taken_name(calculation);

    if (taken)
        return failure_new(REASON_INVALID, 0,
                           "rename the other, or move one to a section of its own",
                           "the name %s is taken by another metric", taken);
    if (calculation_lacks_witness(calculation))
        return failure_new(REASON_UNSUPPORTED, 0, "choose a machine type with a whole PMU",
                           "cycles are counted, but retired operations or slots read 0, as under a "
                           "hypervisor that filters them");
    return NULL;
}

void ledger_find_failures(const Ledger *ledger, Failure **failures) {
    Calculation *const *calculation = ledger->calculations;

    for (size_t i = 0; i < ledger->plan->n_formulas; i++)
        for (size_t n = n_calculations_of(ledger, ledger->plan->formulas[i]); n > 0;
             n--, calculation++)
            if (!failures[i])
                failures[i] = explain(*calculation);
}
