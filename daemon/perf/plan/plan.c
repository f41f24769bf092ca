/* SPDX-License-Identifier: MIT */
#include "perf/plan/plan.h"

#include "perf/plan/groups.h"

void planned_event_done(PlannedEvent *event) {
    free(event->name);
    free(event->metric);
    free(event->help);
    free(event->title);
    free(event->unit);
    free(event->labels);
    free(event->group_key);
    free(event->matched);
    failure_unref(event->failure);
    event_code_unref(event->code);
    event_code_unref(event->in_interrupts);
    *event = (PlannedEvent){0};
}

void planned_event_fail(PlannedEvent *event, Failure *failure) {
    PlannedEvent failed = {
        .name = TAKE_PTR(event->name),
        .optional = event->optional,
        .failure = failure_ref(failure),
        .written = event->written,
        .collector = event->collector,
        .formula = event->formula,
        .group = event->written->group,
        .pmu_identity = event->pmu_identity,
    };

    planned_event_done(event);
    *event = failed;
}

void plan_truncate(Plan *plan, size_t n) {
    while (plan->n_events > n)
        planned_event_done(&plan->events[--plan->n_events]);
}

void planned_formula_free(PlannedFormula *formula) {
    formula_done(&formula->formula);
    free(formula->name);
    free(formula->labels);
    free(formula);
}

static void plan_free(Plan *plan) {
    plan_truncate(plan, 0);
    FOREACH(formula, plan->formulas, plan->n_formulas)
        planned_formula_free(*formula);
    free(plan->formulas);
    FOREACH(cpu_map, plan->cpu_maps, plan->n_cpu_maps)
        cpu_map_free(*cpu_map);
    FOREACH(need, plan->needs, plan->n_needs)
        free(*need);
    FOREACH(watch, plan->watches, plan->n_watches)
        watch->release(watch->data);
    free(plan->events);
    free(plan->cpu_maps);
    free(plan->needs);
    free(plan->watches);
    free(plan);
}
DEFINE_REFERENCES(Plan, plan, plan_free)

static int compare_series(const void *a, const void *b) {
    const PlannedEvent *x = *(PlannedEvent *const *)a, *y = *(PlannedEvent *const *)b;
    int order = strcmp(x->metric, y->metric);

    if (order == 0)
        order = labels_compare(x->labels, y->labels);
    /* Of two that are the same, a group's member is the one to keep. */
    if (order == 0)
        order = (y->written->group != 0) - (x->written->group != 0);
    return order != 0 ? order : (x > y) - (x < y);
}

/* The event of the same series that counts the same, if there is one. */
static bool has_twin(PlannedEvent *const *earlier, size_t n, const PlannedEvent *event) {
    FOREACH(other, earlier, n)
        if ((*other)->code && streq((*other)->code->key, event->code->key))
            return true;
    return false;
}

/* Globs may overlap. Two events that would feed one series must not both be added to it. */
static int settle_clashes(Plan *plan) {
    AUTO_FREE PlannedEvent **sorted = calloc(plan->n_events + 1, sizeof(PlannedEvent *));
    size_t n = 0;

    if (!sorted)
        return -ENOMEM;
    FOREACH(event, plan->events, plan->n_events)
        if (event->metric && !event->formula)
            sorted[n++] = event;
    qsort(sorted, n, sizeof(PlannedEvent *), compare_series);

    for (size_t i = 1, kept = 0; i < n; i++) {
        const PlannedEvent *first = sorted[kept];
        PlannedEvent *event = sorted[i];

        if (!streq(first->metric, event->metric) ||
            labels_compare(first->labels, event->labels) != 0)
            kept = i;
        else if (has_twin(sorted + kept, i - kept, event) && event->written->group == 0)
            planned_event_done(event);
        else if (first->written != event->written || !streq(first->matched, event->matched)) {
            AUTO_FAILURE Failure *failure =
                failure_new(REASON_INVALID, 0, "rename one of them with event.NAME or name=",
                            "its metric %s is already that of %s", event->metric, first->name);

            planned_event_fail(event, failure);
        }
    }
    return 0;
}

static bool has_namesake(const Plan *plan, const PlannedEvent *event) {
    FOREACH(other, plan->events, plan->n_events)
        if (other != event && other->name && streq(other->name, event->name))
            return true;
    return false;
}

/* Closes the gaps that planned_event_done() has left. */
static void compact(Plan *plan) {
    size_t used = 0;

    FOREACH(event, plan->events, plan->n_events)
        if (event->name)
            plan->events[used++] = *event;
    plan->n_events = used;
}

int plan_tidy(Plan *plan) {
    int r = settle_clashes(plan);

    settle_roles(plan);
    compact(plan);
    if (r >= 0)
        r = form_groups(plan);
    FOREACH(event, plan->events, plan->n_events)
        if (event->fails_if_alone && has_namesake(plan, event))
            planned_event_done(event);
    compact(plan);
    return r;
}

static uint64_t hash_number(uint64_t hash, uint64_t number) {
    return hash_bytes(hash, &number, sizeof(number));
}

static uint64_t hash_event(uint64_t hash, const PlannedEvent *event) {
    const char *texts[] = {event->name,
                           event->metric,
                           event->help,
                           event->group_key,
                           event->failure ? event->failure->cause : event->code->key,
                           event->cpu_map ? event->cpu_map->key : NULL,
                           event->need ? event->need->request.key : NULL};

    FOREACH(text, texts, ELEMENTSOF(texts))
        hash = hash_text(hash, *text);
    hash = hash_bytes(hash, &event->scale, sizeof(event->scale));
    return hash_labels(hash_number(hash, event->scope), event->labels);
}

/* Its series follow the places of its events only if all are in the same. */
static void place_formulas(Plan *plan) {
    FOREACH(event, plan->events, plan->n_events)
        if (event->formula && event->metric) {
            PlannedFormula *formula = event->formula;

            formula->in_total |= formula->cpu_map && formula->cpu_map != event->cpu_map;
            formula->cpu_map = event->cpu_map;
            formula->is_by_target = is_by_target(event);
            formula->n_calculations = formula->in_total ? 1 : event->cpu_map->n_sums;
        }
    FOREACH(event, plan->events, plan->n_events)
        if (event->formula && event->failure)
            event->formula->n_calculations = 0;
}

/* A new event table may have changed nothing but a formula. */
static uint64_t hash_formula(uint64_t hash, const Formula *formula) {
    FOREACH(step, formula->expression.steps, formula->expression.n_steps) {
        hash = hash_bytes(hash_number(hash, (uint64_t)step->operation), step->operands,
                          sizeof(step->operands));
        hash = hash_bytes(hash, &step->number, sizeof(step->number));
    }
    return hash;
}

void plan_seal(Plan *plan) {
    uint64_t hash = 1;

    place_formulas(plan);
    FOREACH(formula, plan->formulas, plan->n_formulas)
        hash = hash_formula(hash, &(*formula)->formula);
    FOREACH(event, plan->events, plan->n_events) {
        event->first_series = plan->n_series;
        if (event->metric)
            plan->n_series += 2 + event->cpu_map->n_sums;
        hash = hash_event(hash, event);
    }
    FOREACH(cpu_map, plan->cpu_maps, plan->n_cpu_maps)
        FOREACH(place, (*cpu_map)->places, (*cpu_map)->n_places) {
            hash = hash_text(hash_number(hash, (uint64_t)place->cpu), place->name);
            hash = hash_labels(hash, place->labels);
        }
    FOREACH(need, plan->needs, plan->n_needs)
        hash = hash_text(hash, (*need)->request.key);
    FOREACH(watch, plan->watches, plan->n_watches)
        hash = hash_number(hash, watch->identity);
    hash = hash_bytes(hash, &plan->charge_sizes, sizeof(plan->charge_sizes));
    plan->digest = hash_number(hash, plan->charged_kind);
}
