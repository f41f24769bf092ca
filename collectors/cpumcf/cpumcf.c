/* SPDX-License-Identifier: MIT */
/* s390's CPU-measurement counters. They come in sets that a partition is authorised for, and all
 * counters of a set run at once. */

#include "collectors/cpumcf/alerts.h"
#include "collectors/cpumcf/facility.h"
#include "config/options.h"
#include "config/spelling.h"
#include "perf/plan/plan.h"

#define PMU "cpum_cf"
#define AUTHORIZE "authorise it in the partition's activation profile on the HMC, under Security"
#define NO_NUMBER UINT64_MAX

static const ResourceKind set_kind = {"counter_set", sizeof(Resource), .exported = true};

/* The counters that have a twin for problem state, and so take :u. */
static const struct {
    const char *names[4];
    unsigned number;
} generic_counters[] = {
    {{"CPU_CYCLES", "cycles", "cpu-cycles"}, 0},
    {{"INSTRUCTIONS"}, 1},
    {{"PROBLEM_STATE_CPU_CYCLES"}, 32},
    {{"PROBLEM_STATE_INSTRUCTIONS"}, 33},
};

/* The name or number in WORD, cpum_cf/WORD/ and cpum_cf/event=WORD/; else "". */
static const char *word_of(const EventSpec *spec) {
    if (spec->form != FORM_PMU)
        return spec->base;
    const Item *term = spec->terms.n == 1 ? spec->terms.items : NULL;

    if (!term || !term->text)
        return term ? term->name : "";
    return streq(term->name, "event") || streq(term->name, "config") ? term->text : "";
}

/* As far as that is the same on every machine. */
static uint64_t number_of(const EventSpec *spec) {
    uint64_t number;

    FOREACH(counter, generic_counters, ELEMENTSOF(generic_counters))
        for (const char *const *name = counter->names; *name; name++)
            if (strcasecmp(*name, word_of(spec)) == 0)
                return counter->number;
    return parse_u64(word_of(spec), &number) < 0 ? NO_NUMBER : number;
}

static int bundles(const SectionConfig *section, EventSpecs *specs) {
    const List *sets = section->own;
    size_t n_defaults = section_uses_defaults(section) && sets->n == 0 ? SET_CRYPTO + 1 : 0;

    FOREACH(set, counter_sets, n_defaults)
        if (event_specs_add_bundle(specs, set->name, section->origin, true) < 0)
            return -ENOMEM;
    FOREACH(item, sets->items, sets->n)
        if (event_specs_add_bundle(specs, item->text, item->origin, false) < 0)
            return -ENOMEM;
    return 0;
}

static Claim claims(const EventSpec *spec) {
    if (spec->form == FORM_PMU)
        return startswith(spec->base, "cpum_") ? CLAIM_YES : CLAIM_NO;
    if (spec->form != FORM_NAME)
        return CLAIM_NO;

    /* cpu_cycles is a name of Arm's core PMU too, so only a tie with [cpu] is claimed. */
    bool generic =
        in_list((const char *const[]){"cycles", "cpu-cycles", "instructions", NULL}, spec->base);
    return generic || parse_u64(spec->base, &(uint64_t){0}) >= 0 ? CLAIM_YES : CLAIM_MAYBE;
}

static int check_set(const char *name, Error *error) {
    Spelling spelling = {.word = name};

    FOREACH(set, counter_sets, N_SETS)
        spelling_offer(&spelling, set->name);
    return set_named(name)
               ? 0
               : refuse(error,
                        "the sets are basic, problem_state, crypto, extended and mt_diagnostic%s",
                        spelling_hint(&spelling));
}

static int check(const EventSpec *spec, Error *error) {
    uint64_t number = number_of(spec);
    const CounterSet *set = set_of_counter(number);

    if (spec->form == FORM_BUNDLE)
        return check_set(spec->base, error);
    if (spec->form == FORM_PMU && !streq(spec->base, PMU))
        return refuse(error, "of the cpum PMUs only " PMU " counts; the others sample");
    if (number != NO_NUMBER && !set)
        return refuse(error, "counter %ju is in no set", (uintmax_t)number);
    if (set && number > set->last_defined)
        return refuse(error, "counter %ju is reserved; the %s set ends at %u", (uintmax_t)number,
                      set->name, set->last_defined);

    bool has_twin = number == 0 || number == 1 || number == 32 || number == 33;
    if (spec->modifiers[0] && !has_twin)
        return refuse(error, "only cycles and instructions take a modifier, and only :u");
    if (spec->modifiers[0] && !streq(spec->modifiers, "u"))
        return refuse(error, "the machine counts all states or problem state (:u); for the "
                             "kernel's share, subtract");
    return 0;
}

static char *name(const EventSpec *spec) {
    uint64_t number;

    if (parse_u64(word_of(spec), &number) >= 0)
        return format_text("counter_%ju", (uintmax_t)number);
    return word_of(spec)[0] ? strdup(word_of(spec)) : event_spec_terms(spec);
}

/* Only sets that /proc/service_levels shows as authorised are opened. That file asks the machine,
 * but from Linux 6.4 on the driver goes by a copy, which only an alert brings up to date. */
static Failure *explain(int error) {
    if (error == -ENOENT)
        return failure_new(
            REASON_PERMISSION, error,
            "while another set is being counted, withdraw the authorisation on the HMC and give it "
            "again; or reboot",
            "its counter set is authorised, but the kernel's copy of the authorisation is stale");
    if (error == -EOPNOTSUPP)
        return failure_new(
            REASON_UNSUPPORTED, error, "for mt_diagnostic, turn SMT on; see 'lscpumf -i'",
            "its counter set is inactive, or this machine's version of it lacks the counter");
    return NULL;
}

static Failure *explain_unauthorized(const Facility *facility, const CounterSet *set) {
    return failure_new(REASON_PERMISSION, 0, AUTHORIZE,
                       "the %s counter set is not authorised (authorization=%04x)", set->name,
                       facility->authorization);
}

/* The driver's name for a counter; NULL if it has none. */
static const char *find_name(const Pmu *pmu, uint64_t number) {
    FOREACH(event, pmu->aliases.items, pmu->aliases.n) {
        CLEANUP(alias_done) Alias alias = {0};
        const char *value =
            pmu_read_alias(pmu, *event, &alias) < 0 ? NULL : startswith(alias.terms, "event=");
        uint64_t found;

        if (value && parse_u64(value, &found) >= 0 && found == number)
            return *event;
    }
    return NULL;
}

static int add(Planner *planner, Draft *draft) {
    const Facility *facility = planner->context;
    const EventSpec *written = planner->written;
    uint64_t *number = &draft->traits.encoding.config[0];
    char resource[32];

    if (draft->spec->modifiers[0] && *number <= 1)
        *number += counter_sets[SET_PROBLEM_STATE].first;

    const CounterSet *set = set_of_counter(*number);
    bool exists = set && facility_has_counter(facility, (unsigned)*number);
    if (planner_is_in_bundle(planner) && (!exists || set != set_named(written->base)))
        return 0;
    if (!exists)
        return plan_failure_on(
            planner, draft->spec, draft->pmu,
            failure_new(REASON_UNSUPPORTED, 0, "see 'lscpumf -c' for this machine's counters",
                        "version %u.%u of the counter facility has no counter %ju",
                        facility->first_version, facility->second_version, (uintmax_t)*number));
    if (!facility_authorizes(facility, set))
        return plan_failure_on(planner, draft->spec, draft->pmu,
                               explain_unauthorized(facility, set));

    (void)snprintf(resource, sizeof(resource), "cpumcf:%s", set->name);
    labels_add(&draft->labels, LABEL_DEVICE, "set", set->name);
    draft->need = plan_need(planner, &(ResourceRequest){&set_kind, .name = resource});
    draft->traits.sharing = SHARING_PMU;
    draft->traits.explain = explain;
    if (set == &counter_sets[SET_MT_DIAGNOSTIC])
        draft->reach = REACH_SIBLINGS;
    FOREACH(counter, generic_counters, ELEMENTSOF(generic_counters))
        if (counter->number == *number)
            draft->quantity = *number % 2 == 0 ? QUANTITY_CYCLES : QUANTITY_INSTRUCTIONS;
    return draft->need ? plan_event(planner, draft) : -ENOMEM;
}

static int resolve_set(Planner *planner, const EventSpec *bundle, const Facility *facility) {
    const CounterSet *set = set_named(bundle->base);
    int (*fail)(Planner *, const EventSpec *, Failure *) =
        bundle->is_default ? plan_absence : plan_failure;
    char pmu[] = PMU, all[] = "*";
    size_t before = planner->plan->n_events;

    if (!facility_has_counter(facility, set->first))
        return fail(planner, bundle,
                    failure_new(REASON_UNSUPPORTED, 0, "see 'lscpumf -i' for this machine's sets",
                                "version %u.%u of the counter facility has no such set",
                                facility->first_version, facility->second_version));
    if (!facility_authorizes(facility, set))
        return fail(planner, bundle, explain_unauthorized(facility, set));

    int r = resolve_in_sysfs(planner, &(EventSpec){bundle->text, FORM_PMU, pmu, {&(Item){all}, 1}},
                             add);
    if (r < 0 || planner->plan->n_events > before)
        return r;
    return fail(planner, bundle,
                failure_new(REASON_UNSUPPORTED, 0,
                            "use a newer kernel, or name the counters by number in 'events'",
                            "this kernel has no names for this machine's %s counters", set->name));
}

/* The watch runs even while no set is authorised, or nothing would notice when one is. */
static int watch_alerts(Planner *planner) {
    Discovery *discovery = planner->discovery;
    AUTO_FREE char *key = format_text("cpumcf:alerts %s", discovery->config->procfs);
    AUTO_CLOSE int log = kernel_log_open();

    if (!key || !plan_need(planner, &(ResourceRequest){&alert_watch_kind, key, "cpumcf:alerts"}))
        return -ENOMEM;
    return log >= 0
               ? 0
               : discovery_note(
                     discovery,
                     "Reports of lost counter data are not counted: /dev/kmsg: %s. Remedy: install "
                     "the drop-in kernel-log.conf, or give pmud CAP_SYSLOG and that device",
                     strerror(-log));
}

static int resolve(Planner *planner, const EventSpec *spec) {
    const char *procfs = planner->discovery->config->procfs;
    Facility facility;
    const Pmu *pmu;

    int r = pmu_set_get(&planner->pmus, PMU, &pmu);
    if (r == -ENOENT)
        return plan_fail(
            planner, spec, REASON_NOT_FOUND,
            "run pmud in an s390 LPAR; guests of z/VM and KVM have no counter facility",
            "this machine has no PMU " PMU);
    if (r < 0)
        return plan_failure(planner, spec,
                            failure_from_errno(r, "the description of the PMU " PMU));
    if ((r = watch_alerts(planner)) < 0)
        return r;
    if ((r = facility_read(procfs, &facility)) < 0)
        return plan_failure(
            planner, spec,
            failure_new(REASON_IO, r,
                        "check the procfs setting, and that no ProcSubset= hides the file",
                        "%s/service_levels does not say which sets are authorised", procfs));

    planner->context = &facility;
    if (spec->form == FORM_BUNDLE)
        return resolve_set(planner, spec, &facility);

    uint64_t number = number_of(spec);
    if (number == NO_NUMBER)
        return resolve_in_sysfs_or_fail(planner, spec, add);
    return add(planner, &(Draft){spec, .traits.encoding = {pmu->type, {number}}, .pmu = pmu,
                                 .name = find_name(pmu, number)});
}

static const PerfDriver driver = {
    .bundles = bundles,
    .claims = claims,
    .check = check,
    .name = name,
    .resolve = resolve,
    .list = list_in_sysfs,
};

static const Option options[] = {{OWN_OPTION("sets", LIST, 0)}, {0}};

extern const Collector cpumcf_collector;
const Collector cpumcf_collector = {
    .type = {"cpumcf", (const char *const[]){PERF_KEYS, PERF_TARGET_KEYS, NULL}, options,
             sizeof(List)},
    .sources = {{&perf_source, &driver}},
};
