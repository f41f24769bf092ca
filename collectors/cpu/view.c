/* SPDX-License-Identifier: MIT */
#include "collectors/cpu/view.h"

#include "collectors/cpu/constants.h"
#include "perf/event/generic.h"

/* An input is NAME, or NAME/TERMS/. */
static const char *terms_of(const CoreView *view, const char *input, char name[static 128]) {
    (void)snprintf(name, 128, "%.*s", (int)strcspn(input, "/"), input);
    return core_terms(view->core, name);
}

char *view_event(const CoreView *view, const char *input) {
    char name[128];
    const char *terms = terms_of(view, input, name), *more = strchr(input, '/');

    return format_text("%s/%s%s%s", view->pmu->name, terms ? terms : name, more ? "," : "",
                       more ? more + 1 : "/");
}

static bool has_event(const CoreView *view, const char *input) {
    char name[128];
    const char *terms = terms_of(view, input, name);

    if (terms)
        return encode_terms(view->pmu, terms, &(Encoding){0});
    return pmu_find_alias(view->pmu, name) || generic_find(name, &(GenericEvent){0});
}

/* BPF reads each event by itself at every switch, and each read of these stops the PMU to reset
 * them. */
static bool uses_slots_counter(const CoreView *view) {
    return has_event(view, "slots") && has_event(view, "topdown-retiring") &&
           !view->planner->charges;
}

static int look_up(void *userdata, const char *name, Meaning *ret, Error *error) {
    const CoreView *view = *(const CoreView **)userdata;
    AUTO_FREE char *asked = NULL;

    if ((ret->text = core_formula(view->core, name)))
        return 0;
    if (argument_of(name, "has_event", &asked) < 0)
        return -ENOMEM;
    if (asked || streq(name, "#slots_counter")) {
        ret->is_number = true;
        ret->number = asked ? has_event(view, asked) : uses_slots_counter(view);
        return 0;
    }
    if (is_machine_constant(name))
        return machine_constant(view->planner, view->pmu, name, ret, error);
    return has_event(view, name) ? 0 : refuse(error, "%s has no event %s", view->pmu->name, name);
}

int view_expand(const CoreView *view, Expression *expression, const char *name, Error *error) {
    if (!core_formula(view->core, name))
        return refuse(error, "%s has no events for it", view->core->name);
    return expression_add(expression, name, look_up, &view, error);
}

void view_add_labels(const CoreView *view, LabelBuilder *labels) {
    if (view->is_hybrid)
        labels_add(labels, LABEL_DEVICE, "pmu", view->pmu->name);
}

int view_plan_lack(const CoreView *view, const char *name, const char *cause) {
    Plan *plan = view->planner->plan;
    AUTO_FREE char *full =
        view->is_hybrid ? format_text("%s on %s", name, view->pmu->name) : strdup(name);

    int r = full
                ? plan_failure_as(
                      view->planner, full,
                      failure_new(REASON_UNSUPPORTED, 0,
                                  "'pmud import' adds the metrics that perf has for this processor",
                                  "%s", cause))
                : -ENOMEM;
    if (r >= 0)
        plan->events[plan->n_events - 1].absent = true;
    return r;
}
