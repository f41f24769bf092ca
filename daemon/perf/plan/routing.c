/* SPDX-License-Identifier: MIT */
#include "perf/plan/routing.h"

#include "perf/event/generic.h"
#include "perf/plan/plan.h"
#include "perf/plan/written_events.h"

static int resolve_with(Planner *planner, const Collector *collector, const EventSpec *spec) {
    const Collector *outer = planner->collector;
    const void *context = planner->context;
    Error error = {0};

    planner->collector = collector;
    planner->driver = driver_of(collector);
    int r = planner->driver->check ? planner->driver->check(spec, &error) : 0;
    if (r == -EINVAL)
        r = plan_fail(planner, spec, REASON_INVALID, "change the event, or drop it", "%s",
                      error.text);
    else if (r >= 0)
        r = planner->driver->resolve(planner, spec);
    planner->collector = outer;
    planner->driver = driver_of(outer);
    planner->context = context;
    return r;
}

/* Whether some PMU has the event, even if it cannot be counted there. */
static bool is_found(const Plan *plan, size_t first) {
    for (size_t i = first; i < plan->n_events; i++) {
        const Failure *failure = plan->events[i].failure;

        if (!failure || plan->events[i].pmu_identity != 0 ||
            (failure->reason != REASON_NOT_FOUND && failure->reason != REASON_INVALID))
            return true;
    }
    return false;
}

/* Moves the events from `start` on down to `first`, in place of those that are there. */
static void replace_events(Plan *plan, size_t first, size_t start) {
    for (size_t i = first; i < start; i++)
        planned_event_done(&plan->events[i]);
    memmove(plan->events + first, plan->events + start,
            (plan->n_events - start) * sizeof(PlannedEvent));
    plan->n_events -= start - first;
}

/* For an event that its home has not found. If no other collector does, that failure stands. */
static int try_others(Planner *planner, const Collector *home, const EventSpec *spec,
                      size_t first) {
    Plan *plan = planner->plan;
    size_t start = plan->n_events;

    for (const Collector *const *other = planner->discovery->collectors; *other; other++) {
        if (*other == home || claim_of(*other, spec) == CLAIM_NO)
            continue;

        int r = resolve_with(planner, *other, spec);
        if (r < 0)
            return r;
        if (is_found(plan, start)) {
            replace_events(plan, first, start);
            return 0;
        }
        plan_truncate(plan, start);
    }
    return 0;
}

static Failure *explain_modifier(char modifier) {
    if (modifier == 'R')
        return failure_new(
            REASON_UNSUPPORTED, 0, "drop the event",
            "the modifier R asks for a latency that is sampled, and pmud only counts");
    return failure_new(REASON_UNSUPPORTED, 0, "drop that modifier",
                       "the modifier %c would keep other programs from the counters, which pmud "
                       "never does",
                       modifier);
}

/* In NAME/TERMS/ the first word is an event, and only the machine can tell that from a PMU. */
static int try_as_name(Planner *planner, const EventSpec *spec, size_t first) {
    size_t start = planner->plan->n_events;
    EventSpec named = *spec;

    named.form = FORM_NAME;
    int r = route_event(planner, &named);
    if (r >= 0 && is_found(planner->plan, start))
        replace_events(planner->plan, first, start);
    else
        plan_truncate(planner->plan, start);
    if (r < 0 || is_found(planner->plan, first) || !generic_find(spec->base, &(GenericEvent){0}))
        return r;
    plan_truncate(planner->plan, first);
    return plan_fail(planner, spec, REASON_INVALID,
                     "write PMU/EVENT,TERMS/ with one of the PMU's own events",
                     "a generic event takes no terms but name, period and freq");
}

int route_event(Planner *planner, const EventSpec *spec) {
    const Collector *own = collector_of(planner->discovery->section),
                    *home = event_home(planner->discovery->collectors, own, spec);
    size_t first = planner->plan->n_events;

    if (spec->refused_modifier)
        return plan_failure(planner, spec, explain_modifier(spec->refused_modifier));
    int r = resolve_with(planner, home, spec);
    if (r >= 0 && planner->plan->n_events == first && home != own)
        r = plan_fail(planner, spec, REASON_INVALID, "move it there",
                      "it is counted only in a section of [%s]", home->type.name);
    if (r < 0 || spec->is_default || spec->form == FORM_BUNDLE ||
        claim_of(home, spec) == CLAIM_YES || planner->plan->n_events == first ||
        is_found(planner->plan, first))
        return r;
    if (spec->form == FORM_NAME)
        return event_spec_is_glob(spec) ? 0 : try_others(planner, home, spec, first);
    return is_glob(spec->base) || pmu_set_has_match(&planner->pmus, spec->base)
               ? 0
               : try_as_name(planner, spec, first);
}
