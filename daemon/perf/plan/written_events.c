/* SPDX-License-Identifier: MIT */
#include "perf/plan/written_events.h"

#include "config/syntax.h"
#include "metrics/naming.h"

static int parse_list(const List *list, EventSpecs *specs, Error *error) {
    int r = 0;

    for (size_t i = 0; r >= 0 && i < list->n; i++)
        r = event_specs_parse(&list->items[i], specs, error);
    return r;
}

int section_specs(const PerfDriver *driver, const SectionConfig *section, EventSpecs *specs,
                  Error *error) {
    CLEANUP(list_done) List defaults = {0};

    int r = section_uses_defaults(section)
                ? list_split(or_empty(driver->defaults), section->origin, true, &defaults, error)
                : 0;
    if (r >= 0)
        r = parse_list(&defaults, specs, error);
    FOREACH(spec, specs->items, specs->n)
        spec->is_default = true;
    if (r >= 0 && driver->bundles)
        r = driver->bundles(section, specs);
    if (r >= 0)
        r = parse_list(&section->events, specs, error);
    return r < 0 ? r : parse_list(&section->named_events, specs, error);
}

char *event_metric_name(const PerfDriver *driver, const SectionConfig *section,
                        const EventSpec *spec, const char *name, const char *unit) {
    if (spec->given_name)
        return metric_name(section->name, spec->given_name, unit);

    AUTO_FREE char *plain =
        name ? strdup(name) : (driver->name ? driver->name : event_spec_name)(spec);
    AUTO_FREE char *modified = plain ? format_text("%s:%s", plain, spec->modifiers) : NULL;
    return modified ? metric_name(section->name, modified, unit) : NULL;
}

static Claim claim_of(const Collector *collector, const EventSpec *spec) {
    const PerfDriver *driver = collector->sources[0].driver;

    return collector->sources[0].ops == &perf_source ? driver->claims(spec) : CLAIM_NO;
}

const Collector *event_home(const Collector *const *collectors, const Collector *own,
                            const EventSpec *spec) {
    Claim best = claim_of(own, spec);
    const Collector *home = best == CLAIM_NO ? NULL : own;

    for (; *collectors; collectors++)
        if (claim_of(*collectors, spec) > best) {
            home = *collectors;
            best = claim_of(home, spec);
        }
    return home;
}

static int check_home(const PerfDriver *driver, const Check *check, const EventSpec *spec) {
    const Collector *own = collector_of(check->section),
                    *home =
                        spec->form == FORM_BUNDLE ? own : event_home(check->collectors, own, spec);
    bool sure_elsewhere = home && home != own && claim_of(home, spec) == CLAIM_YES;

    int r = driver->check && !sure_elsewhere ? driver->check(spec, check->error) : 0;
    if (r == -EINVAL)
        return refuse(check->error, "'%.100s': %s", spec->text, check->error->text);
    if (r < 0 || home == own)
        return r;
    if (!home)
        return refuse(check->error, "'%.100s' is no event of [%s]", spec->text, own->type.name);
    return refuse(check->error, "'%.100s' belongs in [%s], not in [%s]", spec->text,
                  home->type.name, check->section->name);
}

/* What a glob matches, and the unit in a metric's name, are known only on the machine: clashes
 * that involve them fail the event then. */
static int check_name(const PerfDriver *driver, Check *check, const EventSpec *spec) {
    bool on_pmu = spec->form == FORM_PMU;

    if (spec->form == FORM_BUNDLE || event_spec_is_glob(spec) ||
        (on_pmu && is_glob(spec->base) && !spec->given_name)) {
        check->events_vary = true;
        return 0;
    }
    if (strings_add(&check->events, spec->given_name ? spec->given_name : spec->text) < 0)
        return -ENOMEM;

    AUTO_FREE char *name = event_metric_name(driver, check->section, spec, NULL, NULL);
    AUTO_FREE char *kind =
        strndup(spec->base, driver->one_name_across_pmus ? 0 : pmu_stem_length(spec->base));
    if (!name || !kind)
        return -ENOMEM;
    return check_metric(check, name, on_pmu ? kind : NULL, on_pmu ? spec->base : NULL,
                        spec->origin);
}

int check_written_events(const void *driver, Check *check) {
    CLEANUP(event_specs_done) EventSpecs specs = {0};

    int r = section_specs(driver, check->section, &specs, check->error);
    for (size_t i = 0; r >= 0 && i < specs.n; i++) {
        r = check_home(driver, check, &specs.items[i]);
        if (r < 0)
            return error_at(check->error, specs.items[i].origin, r);
        if (check->section->enabled != ENABLED_NO)
            r = check_name(driver, check, &specs.items[i]);
    }

    const PerfDriver *perf = driver;
    if (r >= 0 && perf->check_section && check->section->enabled != ENABLED_NO)
        r = perf->check_section(check, &specs);
    return r;
}
