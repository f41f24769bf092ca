/* SPDX-License-Identifier: MIT */
#include "perf/plan/driver.h"

#include "config/spelling.h"
#include "perf/probe/executable.h"

static Failure *find_sites(const ProbedFile *file, ProbeKind kind, const char *pattern,
                           ProbeSites *sites) {
    if (file->failure)
        return failure_ref(file->failure);

    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s", file->handle);
    return fd < 0 ? failure_from_errno(fd, "%s", file->path)
                  : find_probe_sites(fd, file->path, kind == PROBE_USDT, pattern, sites);
}

static Failure *explain_no_site(const ProbedFile *file, const ProbeSpec *probe) {
    CLEANUP(probe_sites_done) ProbeSites all = {0};
    Spelling spelling = {.word = probe->name};

    failure_unref(find_sites(file, probe->kind, "*", &all));
    FOREACH(site, all.items, all.n)
        spelling_offer(&spelling, site->name);
    if (probe->kind == PROBE_USDT)
        return failure_new(REASON_NOT_FOUND, 0, "see: pmud list 'usdt:PATH:*'",
                           "%s has no USDT probe %s%s", file->path, probe->name,
                           spelling_hint(&spelling));
    return failure_new(
        REASON_NOT_FOUND, 0,
        "see: pmud list 'uprobe:PATH:*'; a stripped file has only the functions that it exports",
        "%s has no function %s%s", file->path, probe->name, spelling_hint(&spelling));
}

static Failure *encode_site(const Pmu *pmu, const ProbeSite *site, Encoding *ret) {
    Field field;

    *ret = (Encoding){pmu->type, {[2] = site->offset}};
    if (site->obstacle)
        return failure_new(REASON_UNSUPPORTED, 0, "probe another place", "%s cannot be probed: %s",
                           site->name, site->obstacle);
    if (site->semaphore != 0 && (pmu_field(pmu, "ref_ctr_offset", &field) < 0 ||
                                 field_apply(field, site->semaphore, ret) < 0))
        return failure_new(REASON_UNSUPPORTED, 0, "use a newer kernel",
                           "this kernel cannot raise a probe's semaphore");
    return NULL;
}

/* The sites of one name. If one cannot be probed, the sum of the others would be a wrong number. */
static int add_sites(Planner *planner, Draft draft, const Pmu *pmu, const ProbeSite *sites,
                     size_t n, DraftHandler add) {
    const ProbeSpec *probe = &draft.spec->probe;
    AUTO_FREE char *text = format_text("%s:%s:%s", probe->kind == PROBE_USDT ? "usdt" : "uprobe",
                                       probe->path, sites->name);
    EventSpec match = *draft.spec;
    int r = text ? 0 : -ENOMEM;

    match.base = match.text = text;
    draft.spec = &match;
    for (size_t i = 0; r >= 0 && i < n; i++) {
        Failure *failure = encode_site(pmu, &sites[i], &draft.traits.encoding);
        if (failure)
            return plan_failure(planner, &match, failure);
    }
    for (size_t i = 0; r >= 0 && i < n; i++) {
        failure_unref(encode_site(pmu, &sites[i], &draft.traits.encoding));
        r = add(planner, &draft);
    }
    return r;
}

static bool is_replaced(void *file, const Config *config) {
    return !probed_file_is_current(file);
}

static bool is_unused(void *file, const Config *config) {
    return !probed_file_is_in_use(file, config->procfs);
}

static void release_file(void *file) {
    probed_file_unref(file);
}

/* An old version adds further parts to the same sums. What it lacks is no failure. */
static int resolve_in_version(Planner *planner, const EventSpec *spec, const Pmu *pmu,
                              ProbedFile *file, bool is_old, DraftHandler add) {
    CLEANUP(probe_sites_done) ProbeSites sites = {0};
    AUTO_FAILURE Failure *failure = find_sites(file, spec->probe.kind, spec->probe.name, &sites);

    int r = plan_watch(planner,
                       (Watch){hash_text(file->version + is_old, file->path), probed_file_ref(file),
                               is_old ? is_unused : is_replaced, release_file});
    if (r < 0 || (is_old && (failure || sites.n == 0)))
        return r;
    if (failure || sites.n == 0)
        return plan_failure(planner, spec,
                            failure ? TAKE_PTR(failure) : explain_no_site(file, &spec->probe));
    for (size_t start = 0, end; r >= 0 && start < sites.n; start = end) {
        end = start + 1;
        while (end < sites.n && streq(sites.items[end].name, sites.items[start].name))
            end++;
        r = add_sites(planner, (Draft){spec, .traits = {.file = file, .never_inherit = true}}, pmu,
                      sites.items + start, end - start, add);
    }
    return r;
}

static int resolve_in_file(Planner *planner, const EventSpec *spec, const Pmu *pmu,
                           DraftHandler add) {
    CLEANUP(probed_file_unrefp) ProbedFile *current = probed_file_open(spec->probe.path);
    ProbedFile *old[OLD_VERSIONS_MAX];

    if (!current)
        return -ENOMEM;
    size_t n_old = probed_file_old_versions(current, planner->discovery->config->procfs, old);
    int r = resolve_in_version(planner, spec, pmu, current, false, add);
    FOREACH(file, old, n_old) {
        if (r >= 0)
            r = resolve_in_version(planner, spec, pmu, *file, true, add);
        probed_file_unref(*file);
    }
    return r;
}

int resolve_probe(Planner *planner, const EventSpec *spec, DraftHandler add) {
    bool in_kernel = spec->probe.kind == PROBE_KERNEL;
    const Pmu *pmu;

    int r = pmu_set_get(&planner->pmus, in_kernel ? "kprobe" : "uprobe", &pmu);
    if (r == -ENOENT)
        return plan_fail(planner, spec, REASON_UNSUPPORTED,
                         in_kernel ? "use a kernel built with CONFIG_KPROBE_EVENTS"
                                   : "use a kernel built with CONFIG_UPROBE_EVENTS",
                         "this kernel has no such probes");
    if (r < 0)
        return plan_failure(planner, spec,
                            failure_from_errno(r, "the description of the probes' PMU"));
    if (!in_kernel)
        return resolve_in_file(planner, spec, pmu, add);
    return add(planner, &(Draft){spec, .traits = {.encoding.type = pmu->type,
                                                  .symbol = spec->probe.name,
                                                  .never_inherit = true}});
}

int list_probes(Discovery *discovery, Strings *events) {
    CLEANUP(probe_spec_done) ProbeSpec probe = {0};
    CLEANUP(probe_sites_done) ProbeSites sites = {0};

    if (!discovery->pattern || probe_spec_parse(discovery->pattern, &probe, &(Error){0}) <= 0 ||
        !probe.path)
        return 0;
    CLEANUP(probed_file_unrefp) ProbedFile *file = probed_file_open(probe.path);
    if (!file)
        return -ENOMEM;
    AUTO_FAILURE Failure *failure = find_sites(file, probe.kind, probe.name, &sites);
    if (failure)
        return strings_add(&discovery->notes, failure->cause);

    FOREACH(site, sites.items, sites.n) {
        AUTO_FREE char *name = format_text("%s:%s:%s", probe.kind == PROBE_USDT ? "usdt" : "uprobe",
                                           probe.path, site->name);
        bool again = site != sites.items && streq(site->name, site[-1].name);
        if (!name || (!again && !site->obstacle && strings_add(events, name) < 0))
            return -ENOMEM;
    }
    return 0;
}
