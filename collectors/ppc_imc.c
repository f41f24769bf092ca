/* SPDX-License-Identifier: MIT */
/* POWER's in-memory collection counters, which firmware keeps in memory for each chip (nest), each
 * core, or each running thread. Firmware gives their names, offsets and scales through sysfs. */

#include "config/options.h"
#include "config/spelling.h"
#include "perf/plan/driver.h"
#include "sampler/check.h"

typedef enum Domain {
    NEST,
    CORE,
    THREAD,
    N_DOMAINS
} Domain;

static const char *const domain_names[N_DOMAINS + 1] = {"nest", "core", "thread"};
static const char *const domain_pmus[N_DOMAINS + 1] = {"nest_*_imc", "core_imc", "thread_imc"};

/* What `domains = core` and `thread` count, as far as the firmware has it. */
static const char *const processor_events[] = {"CPM_PCYC",          "CPM_INST",
                                               "CPM_NON_IDLE_PCYC", "CPM_NON_IDLE_INST",
                                               "CPM_CS_PCYC_USER",  "CPM_CS_INST_USER"};

typedef struct MemoryEvent {
    const char *name, *pattern;
    unsigned bytes; /* for each scaled count */
} MemoryEvent;

/* POWER9 first, whose events move 64 bytes whatever their names say; then POWER10. */
static const MemoryEvent memory_events[] = {
    {"memory-read", "PM_MCS*_128B_RD_DISP_PORT*", 64},
    {"memory-write", "PM_MCS*_128B_WR_DISP_PORT*", 64},
    {"memory-read", "PM_MCS_128B_RD_DATA_BLOCKS_MC*_CHAN*", 128},
    {"memory-write", "PM_MCS_64B_WR_DATA_BLOCKS_MC*_CHAN*", 64},
};

static const ResourceKind mode_kind = {"mode", sizeof(Resource), .exported = true};
#define MODE_RESOURCE "ppc_imc"

static const Option options[] = {{OWN_OPTION("domains", LIST, 0)}, {0}};

static const List *domains_of(const SectionConfig *section) {
    static const List none;

    return section->type->own_options == options ? section->own : &none;
}

static bool is_memory_event(const EventSpec *spec) {
    return spec->form == FORM_NAME &&
           (streq(spec->base, memory_events[0].name) || streq(spec->base, memory_events[1].name));
}

static Domain domain_named(const char *name) {
    Domain domain = NEST;

    while (domain < N_DOMAINS && strcasecmp(name, domain_names[domain]) != 0)
        domain++;
    return domain;
}

static Domain domain_of_pmu(const char *name) {
    return streq(name, domain_pmus[CORE]) ? CORE : streq(name, domain_pmus[THREAD]) ? THREAD : NEST;
}

/* Where a section's bare names are looked for. */
static bool has_domain(const SectionConfig *section, Domain domain) {
    FOREACH(item, domains_of(section)->items, domains_of(section)->n)
        if (domain_named(item->text) == domain)
            return true;
    return domains_of(section)->n == 0 && (domain == THREAD) == (section->processes.n > 0);
}

static int bundles(const SectionConfig *section, EventSpecs *specs) {
    if (!section_uses_defaults(section))
        return 0;
    if (domains_of(section)->n == 0)
        return event_specs_add_bundle(specs, domain_names[section->processes.n > 0 ? THREAD : NEST],
                                      section->origin, true);

    FOREACH(item, domains_of(section)->items, domains_of(section)->n)
        if (event_specs_add_bundle(specs, item->text, item->origin, false) < 0)
            return -ENOMEM;
    return 0;
}

static Claim claims(const EventSpec *spec) {
    if (spec->form == FORM_PMU)
        return startswith(spec->base, "nest_") || domain_of_pmu(spec->base) != NEST ||
                       streq(spec->base, "trace_imc")
                   ? CLAIM_YES
                   : CLAIM_NO;
    if (spec->form != FORM_NAME)
        return CLAIM_NO;
    return is_memory_event(spec) || startswith(spec->base, "CPM_") ? CLAIM_YES : CLAIM_MAYBE;
}

static int check(const EventSpec *spec, Error *error) {
    if (spec->modifiers[0])
        return refuse(
            error,
            "in-memory counters take no modifiers; some have events of their own for user state");
    if (spec->form == FORM_PMU && streq(spec->base, "trace_imc"))
        return refuse(error, "trace_imc only samples, and pmud only counts");
    if (spec->group != 0 && is_memory_event(spec))
        return refuse(error, "it is a sum over several PMUs, so it cannot be in a group");
    return 0;
}

static int check_domain(Check *check, Domain domain, Origin origin) {
    int r = domain == NEST ? 0 : check_mode(check, MODE_RESOURCE, domain_names[domain], origin);

    if (r >= 0 && domain == THREAD && check->section->processes.n == 0)
        return refuse_at(check->error, origin,
                         "the thread domain counts tasks, so it needs 'processes'");
    return r;
}

static int check_section(Check *check, const EventSpecs *specs) {
    const SectionConfig *section = check->section;
    int r = 0;

    FOREACH(item, domains_of(section)->items, domains_of(section)->n) {
        Spelling spelling = {.word = item->text};

        FOREACH(name, domain_names, N_DOMAINS)
            spelling_offer(&spelling, *name);
        if (domain_named(item->text) == N_DOMAINS)
            return refuse_at(check->error, item->origin,
                             "domains: '%.100s' is not nest, core or thread%s", item->text,
                             spelling_hint(&spelling));
        if ((r = check_domain(check, domain_named(item->text), item->origin)) < 0)
            return r;
    }

    if (section->processes.n > 0) {
        Origin origin = section_key_origin(section, "processes");

        r = has_domain(section, THREAD)
                ? check_domain(check, THREAD, origin)
                : refuse_at(check->error, origin,
                            "only the thread domain counts processes; add it to 'domains'");
    }

    FOREACH(spec, specs->items, specs->n)
        if (r >= 0 && spec->form == FORM_PMU)
            r = check_domain(check, domain_of_pmu(spec->base), spec->origin);
        else if (r >= 0 && strncasecmp(spec->base, "CPM_", strlen("CPM_")) == 0 &&
                 has_domain(section, CORE))
            r = check_domain(check, CORE, spec->origin);
    return r;
}

static Failure *explain(int error) {
    if (error == -EBUSY)
        return failure_new(REASON_BUSY, error,
                           "stop the program that uses core_imc, thread_imc or trace_imc; pmud "
                           "tries again by itself",
                           "another program holds the in-memory counters in another mode");
    if (error == -ENODEV)
        return failure_new(REASON_UNSUPPORTED, error,
                           "see 'dmesg | grep -i imc', and update the firmware",
                           "the firmware has given this chip or core no counter memory");
    return NULL;
}

static int plan_imc_event(Planner *planner, Draft *draft) {
    Discovery *discovery = planner->discovery;
    Domain domain = domain_of_pmu(draft->pmu->name);

    if (streq(draft->pmu->name, "trace_imc") ||
        (domain == THREAD && discovery->section->processes.n == 0))
        return 0; /* a glob over PMUs matched it */

    draft->reach = domain == NEST ? REACH_CHIP : domain == CORE ? REACH_CORE : REACH_AS_SYSFS_SAYS;
    draft->for_machine = domain != THREAD && domains_of(discovery->section)->n > 0;
    draft->traits.sharing = SHARING_PMU;
    draft->traits.never_inherit = true;
    draft->needs_descriptors =
        domain == THREAD ? "the thread domain counts only when it is opened on a task" : NULL;
    draft->traits.exclusive = domain != NEST;
    draft->traits.explain = explain;
    if (domain != NEST &&
        !(draft->need = plan_need(planner, &(ResourceRequest){&mode_kind, .name = MODE_RESOURCE,
                                                              .mode = domain_names[domain]})))
        return -ENOMEM;

    if (discovery->section->interval < SECOND &&
        discovery_note(discovery,
                       "Firmware may refresh these counters only once a second, so rates over "
                       "a shorter interval jump") < 0)
        return -ENOMEM;
    return plan_event(planner, draft);
}

static int add(Planner *planner, Draft *draft) {
    labels_add(&draft->labels, LABEL_DEVICE, "pmu", draft->pmu->name);
    return plan_imc_event(planner, draft);
}

/* What a domain's PMUs have of the events that match a glob. */
typedef struct Matches {
    size_t n;
    bool summable; /* all can be read, and have one scale */
} Matches;

static Matches find_matches(Planner *planner, Domain domain, const char *pattern) {
    PmuSet *pmus = &planner->pmus;
    Matches matches = {.summable = true};
    double scale = 0;
    const Pmu *pmu;

    FOREACH(name, pmus->names.items, pmus->names.n) {
        if (!glob_matches(domain_pmus[domain], *name))
            continue;
        if (pmu_set_get(pmus, *name, &pmu) < 0) {
            matches.summable = false;
            continue;
        }
        FOREACH(event, pmu->aliases.items, pmu->aliases.n) {
            CLEANUP(alias_done) Alias alias = {0};

            if (!glob_matches(pattern, *event) && strcasecmp(pattern, *event) != 0)
                continue;
            matches.summable &= pmu_read_alias(pmu, *event, &alias) >= 0 &&
                                (matches.n++ == 0 || alias.scale == scale);
            scale = alias.scale;
        }
    }
    return matches;
}

/* Resolves DOMAIN'S PMUS/EVENT/ under the text and the name of `as`. */
static int resolve_in_domain(Planner *planner, const EventSpec *as, Domain domain,
                             const char *event, DraftHandler handler) {
    AUTO_FREE char *pmus = strdup(or_empty(domain_pmus[domain])), *term = strdup(event);
    EventSpec spec = *as;

    spec.form = FORM_PMU;
    spec.base = pmus;
    spec.terms = (List){&(Item){term}, 1};
    return pmus && term ? resolve_in_sysfs(planner, &spec, handler) : -ENOMEM;
}

static int add_memory_part(Planner *planner, Draft *draft) {
    const MemoryEvent *event = memory_events;
    char text[16];

    while (!glob_matches(event->pattern, draft->spec->terms.items[0].name))
        event++;
    (void)snprintf(text, sizeof(text), "%s", event->name);

    draft->quantity = QUANTITY_MEMORY_BYTES;
    if (!draft->unit || !draft->unit[0]) {
        draft->unit = "bytes";
        draft->scale *= event->bytes;
    }
    draft->spec = &(EventSpec){text, FORM_NAME, text, .given_name = draft->spec->given_name};
    return plan_imc_event(planner, draft);
}

static int resolve_memory(Planner *planner, const EventSpec *written, const char *event_name) {
    char text[16];
    EventSpec spec = {text, FORM_NAME, text, .given_name = written->given_name};

    (void)snprintf(text, sizeof(text), "%s", event_name);
    FOREACH(event, memory_events, ELEMENTSOF(memory_events)) {
        Matches matches = streq(event->name, event_name)
                              ? find_matches(planner, NEST, event->pattern)
                              : (Matches){.summable = true};

        if (!matches.summable)
            return plan_fail(planner, &spec, REASON_IO, "count the nest PMUs' events one by one",
                             "the events %s cannot all be read from sysfs, or differ in scale",
                             event->pattern);
        if (matches.n > 0)
            return resolve_in_domain(planner, &spec, NEST, event->pattern, add_memory_part);
    }
    return plan_fail(planner, &spec, REASON_NOT_FOUND, SEE_LIST,
                     "the firmware names none of the memory events of POWER9 and POWER10");
}

static int resolve_domain(Planner *planner, const EventSpec *bundle) {
    Domain domain = domain_named(bundle->base);
    int r = 0, found = 0;

    if (!pmu_set_has_match(&planner->pmus, domain_pmus[domain]))
        return plan_fail(planner, bundle, REASON_NOT_FOUND,
                         "in a PowerVM partition, [perf] counts memory traffic instead",
                         "this machine has no PMU %s; only POWER9 and later have, on bare metal",
                         domain_pmus[domain]);
    if (domain == NEST) {
        r = resolve_memory(planner, bundle, memory_events[0].name);
        return r < 0 ? r : resolve_memory(planner, bundle, memory_events[1].name);
    }

    FOREACH(event, processor_events, ELEMENTSOF(processor_events)) {
        char text[32];

        (void)snprintf(text, sizeof(text), "%s", *event);
        if (r >= 0 && find_matches(planner, domain, text).n > 0 && ++found)
            r = resolve_in_domain(planner, &(EventSpec){text}, domain, text, add);
    }
    if (r < 0 || found > 0)
        return r;
    return plan_fail(planner, bundle, REASON_NOT_FOUND, "name its events in 'events'; " SEE_LIST,
                     "%s has none of the usual cycle and instruction events", domain_pmus[domain]);
}

static int resolve(Planner *planner, const EventSpec *spec) {
    const SectionConfig *section = planner->discovery->section;
    int r = 0, found = 0;

    if (spec->form == FORM_BUNDLE)
        return resolve_domain(planner, spec);
    if (spec->form == FORM_PMU)
        return resolve_in_sysfs(planner, spec, add);
    if (is_memory_event(spec))
        return resolve_memory(planner, spec, spec->base);

    for (Domain domain = NEST; r >= 0 && domain < N_DOMAINS; domain++)
        if (has_domain(section, domain) && find_matches(planner, domain, spec->base).n > 0 &&
            ++found)
            r = resolve_in_domain(planner, spec, domain, spec->base, add);
    if (r < 0 || found > 0)
        return r;
    return plan_fail(planner, spec, REASON_NOT_FOUND, SEE_LIST,
                     "no PMU of this section's domains has an event of this name");
}

static int list(Planner *planner, Strings *events) {
    FOREACH(event, memory_events, ELEMENTSOF(memory_events))
        if (find_matches(planner, NEST, event->pattern).n > 0 &&
            strings_add(events, event->name) < 0)
            return -ENOMEM;
    return list_in_sysfs(planner, events);
}

static const PerfDriver driver = {
    .one_name_across_pmus = true,
    .bundles = bundles,
    .check_section = check_section,
    .claims = claims,
    .check = check,
    .resolve = resolve,
    .list = list,
};

extern const Collector ppc_imc_collector;
const Collector ppc_imc_collector = {
    .type = {"ppc_imc",
             (const char *const[]){PERF_KEYS, "processes", "exclude", "label", "max_targets",
                                   "linger", NULL},
             options, sizeof(List)},
    .sources = {{&perf_source, &driver}},
};
