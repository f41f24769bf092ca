/* SPDX-License-Identifier: MIT */
/* The CPU cores' own PMUs. */
#include <linux/perf_event.h>

#include "perf/counting/syscall.h"
#include "perf/event/generic.h"
#include "perf/event/vendor.h"
#include "perf/plan/driver.h"

#define CORE_PMUS_MAX 8

typedef struct CorePmus {
    const Pmu *items[CORE_PMUS_MAX];
    size_t n;
    bool none_at_all;
} CorePmus;

static bool is_core_pmu(const char *name) {
    static const char *const patterns[] = {"cpu", "cpu_*", "armv[789]*", "apple_*_pmu"};

    FOREACH(pattern, patterns, ELEMENTSOF(patterns))
        if (glob_matches(*pattern, name))
            return true;
    return false;
}

static bool find_hardware_event(const char *name, GenericEvent *ret) {
    if (generic_find(name, ret))
        return ret->type != PERF_TYPE_SOFTWARE;
    *ret = (GenericEvent){.type = PERF_TYPE_RAW};
    return raw_event_parse(name, &ret->config);
}

static Claim claims(const EventSpec *spec) {
    if (spec->form == FORM_PMU)
        return is_core_pmu(spec->base) ? CLAIM_YES : CLAIM_NO;
    if (spec->form != FORM_NAME)
        return CLAIM_NO;
    return find_hardware_event(spec->base, &(GenericEvent){0}) ? CLAIM_YES : CLAIM_MAYBE;
}

/* The name in NAME, or in PMU/NAME/; NULL if there is more to it. */
static const char *sole_name(const EventSpec *spec) {
    if (spec->form == FORM_NAME)
        return spec->base;
    return spec->terms.n == 1 && !spec->terms.items[0].text ? spec->terms.items[0].name : NULL;
}

static char *name(const EventSpec *spec) {
    const char *sole = sole_name(spec);
    GenericEvent generic;

    return sole && generic_find(sole, &generic) ? strdup(generic.name) : event_spec_name(spec);
}

static int find_core_pmus(Planner *planner, CorePmus *ret) {
    PmuSet *pmus = &planner->pmus;

    *ret = (CorePmus){.none_at_all = true};
    FOREACH(pmu, pmus->names.items, pmus->names.n) {
        /* s390 counts generic events too, on a PMU that has a collector of its own. */
        ret->none_at_all &= !is_core_pmu(*pmu) && !streq(*pmu, "cpum_cf");
        if (!is_core_pmu(*pmu) || ret->n == CORE_PMUS_MAX)
            continue;

        int r = pmu_set_get(pmus, *pmu, &ret->items[ret->n++]);
        if (r < 0)
            return r;
    }
    return 0;
}

/* The event and umask of an Intel code. */
#define CODE_MASK 0xffff

static bool is_alias(const Draft *draft, const char *name) {
    const Encoding *own = &draft->traits.encoding;
    Encoding named;

    return draft->pmu && encode_alias(draft->pmu, name, &named) && named.type == own->type &&
           (named.config[0] & CODE_MASK) == (own->config[0] & CODE_MASK);
}

/* The codes differ between cores, so the PMU's names tell. From Haswell to Ice Lake, mem-stores is
 * the ordinary count of stores. */
static bool needs_pebs(const Draft *draft) {
    return draft->pmu && list_find(&draft->pmu->formats, "ldlat") &&
           (is_alias(draft, "mem-loads") ||
            (is_alias(draft, "mem-stores") &&
             (draft->traits.encoding.config[0] & CODE_MASK) != 0x82d0));
}

/* Event 0 with a umask from 0x80 up is a share of `slots`, and is read together with it. */
static void find_role(Draft *draft) {
    const Encoding *own = &draft->traits.encoding;

    if (!draft->pmu || own->type != draft->pmu->type ||
        !encode_alias(draft->pmu, "slots", &draft->leader))
        return;
    if (own->config[0] == draft->leader.config[0])
        draft->role = ROLE_LEADER;
    else if ((own->config[0] & 0xf8ff) == 0x8000)
        draft->role = ROLE_FOLLOWER;
}

static int add(Planner *planner, Draft *draft) {
    CorePmus cores;

    int r = find_core_pmus(planner, &cores);
    if (r < 0)
        return r;
    if (needs_pebs(draft))
        return plan_failure_on(
            planner, draft->spec, draft->pmu,
            failure_new(REASON_UNSUPPORTED, 0,
                        "count L1-dcache-loads or L1-dcache-stores, or sample it with 'perf mem'",
                        "it counts only while PEBS samples it, and would read 0 here"));
    find_role(draft);
    if (cores.n > 1 && draft->pmu)
        labels_add(&draft->labels, LABEL_DEVICE, "pmu", draft->pmu->name);
    draft->traits.avoid_guests = true;
    draft->traits.no_pmu = cores.none_at_all;
    return plan_event(planner, draft);
}

/* On a hybrid CPU a generic event reaches only one kind of core, unless it names the PMU. */
static Encoding aim_at(Encoding encoding, const Pmu *pmu, bool hybrid) {
    if (encoding.type == PERF_TYPE_RAW)
        encoding.type = pmu->type;
    else if (hybrid)
        encoding.config[0] |= (uint64_t)pmu->type << 32;
    return encoding;
}

static int add_on_cores(Planner *planner, const EventSpec *spec, const CorePmus *cores,
                        EventTraits traits, bool any_type) {
    int r = 0, found = 0;

    for (size_t i = 0; r >= 0 && i < cores->n; i++) {
        const Pmu *pmu = cores->items[i];
        Draft draft = {spec, traits, pmu};

        if (spec->form == FORM_PMU ? !pmu_name_matches(spec->base, pmu->name)
                                   : !any_type && pmu->type != traits.encoding.type)
            continue;
        if (any_type)
            draft.traits.encoding = aim_at(traits.encoding, pmu, cores->n > 1);
        r = add(planner, &draft);
        found++;
    }
    if (r < 0 || found > 0)
        return r;
    return spec->form == FORM_PMU ? resolve_in_sysfs(planner, spec, add)
                                  : add(planner, &(Draft){spec, traits});
}

static int resolve_vendor_name(Planner *planner, const EventSpec *spec, const CorePmus *cores) {
    Spelling spelling = {.word = spec->base};
    EventTraits traits = {0};

    AUTO_FAILURE Failure *failure = vendor_encode(spec->base, &traits.encoding, &traits.exclude);
    /* A vendor's code means something else on another kind of core. */
    if (!failure)
        return add_on_cores(planner, spec, cores, traits,
                            cores->n == 1 && traits.encoding.type == PERF_TYPE_RAW);

    generic_offer(&spelling, false);
    FOREACH(pmu, cores->items, cores->n)
        FOREACH(alias, (*pmu)->aliases.items, (*pmu)->aliases.n)
            spelling_offer(&spelling, *alias);
    return plan_failure(planner, spec,
                        failure_new(failure->reason, failure->error, failure->remedy, "%s%s",
                                    failure->cause, spelling_hint(&spelling)));
}

static bool some_core_has_alias(const CorePmus *cores, const char *alias) {
    FOREACH(pmu, cores->items, cores->n)
        if (pmu_find_alias(*pmu, alias))
            return true;
    return false;
}

static int resolve(Planner *planner, const EventSpec *spec) {
    const char *sole = sole_name(spec);
    GenericEvent generic;
    CorePmus cores;

    int r = find_core_pmus(planner, &cores);
    if (r < 0)
        return plan_failure(planner, spec,
                            failure_from_errno(r, "the description of the core PMU"));
    if (sole && find_hardware_event(sole, &generic) &&
        (spec->form == FORM_NAME || !some_core_has_alias(&cores, sole)))
        return add_on_cores(planner, spec, &cores,
                            (EventTraits){.encoding = {generic.type, {generic.config}}}, true);

    r = resolve_in_sysfs(planner, spec, add);
    return r == 0 ? resolve_vendor_name(planner, spec, &cores) : r;
}

/* Without the right to try, the presence of a PMU has to do. */
static bool is_offered(const GenericEvent *event, const CorePmus *cores) {
    EventTraits traits = {.encoding = {event->type, {event->config}},
                          .exclude = EXCLUDE_KERNEL,
                          .avoid_guests = true};
    AUTO_CLOSE int fd = perf_open(&traits, (OpenSite){.cpu = -1, .pid = 0, .leader = -1});

    return fd >= 0 || ((fd == -EACCES || fd == -EPERM) && cores->n > 0);
}

static int list(Planner *planner, Strings *events) {
    GenericEvent event;
    CorePmus cores;

    int r = find_core_pmus(planner, &cores);
    for (size_t i = 0; r >= 0 && generic_at(i, &event); i++)
        if (event.type != PERF_TYPE_SOFTWARE && is_offered(&event, &cores))
            r = strings_add(events, event.name);
    if (r >= 0)
        r = list_in_sysfs(planner, events);
    return r >= 0 && cores.n > 0 ? vendor_list(events) : r;
}

static const PerfDriver driver = {
    .defaults = "cycles, instructions",
    .one_name_across_pmus = true,
    .claims = claims,
    .name = name,
    .resolve = resolve,
    .list = list,
};

extern const Collector cpu_collector;
const Collector cpu_collector = {
    .type = {"cpu", (const char *const[]){PERF_KEYS, PERF_TARGET_KEYS, NULL}},
    .sources = {{&perf_source, &driver}},
};
