/* SPDX-License-Identifier: MIT */
#include "perf/probe/locate.h"

#include "config/spelling.h"
#include "perf/probe/executable.h"

typedef struct Search {
    const ProbeSpec *spec;
    const Pmu *pmu;
    ProbePlaces *places;
} Search;

static Failure *no_memory(void) {
    return failure_from_errno(ENOMEM, "finding a probe");
}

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

static Failure *check_site(const Pmu *pmu, const ProbeSite *site) {
    Field field;

    if (site->obstacle)
        return failure_new(REASON_UNSUPPORTED, 0, "probe another place", "%s cannot be probed: %s",
                           site->name, site->obstacle);
    if (site->semaphore != 0 &&
        (pmu_field(pmu, "ref_ctr_offset", &field) < 0 || site->semaphore > field_maximum(field)))
        return failure_new(REASON_UNSUPPORTED, 0, "use a newer kernel",
                           "this kernel cannot raise a probe's semaphore");
    return NULL;
}

static ProbePlace *add_place(ProbePlaces *places, ProbedFile *file, const char *name) {
    AUTO_FREE char *copy = strdup(name);
    ProbePlace *place = copy ? APPEND(places->items, places->n) : NULL;

    if (place)
        *place = (ProbePlace){TAKE_PTR(copy), probed_file_ref(file)};
    return place;
}

static void describe_place(const Search *search, Architecture architecture, const ProbeSite *site,
                           ProbePlace *place) {
    Field field;

    place->encoding = (Encoding){search->pmu->type, {[2] = site->offset}};
    if (pmu_field(search->pmu, "ref_ctr_offset", &field) >= 0)
        (void)field_apply(field, site->semaphore, &place->encoding);
    if (search->spec->kind == PROBE_USDT) {
        place->n_arguments = usdt_arguments(architecture, site->arguments, place->arguments);
        place->result.obstacle = place->return_obstacle = "a USDT probe does not return";
        return;
    }
    place->n_arguments =
        function_arguments(architecture, site->convention, place->arguments, &place->result);
    place->return_obstacle = site->return_obstacle;
    place->return_encoding = place->encoding;
    if (pmu_field(search->pmu, "retprobe", &field) < 0 ||
        field_apply(field, 1, &place->return_encoding) < 0)
        place->return_obstacle = "this kernel has no return probes";
}

/* The sites of one name. If one cannot be probed, the sum of the others would be a wrong number. */
static Failure *add_name(const Search *search, ProbedFile *file, Architecture architecture,
                         const ProbeSite *sites, size_t n) {
    AUTO_FAILURE Failure *failure = NULL;

    for (size_t i = 0; !failure && i < n; i++)
        failure = check_site(search->pmu, &sites[i]);
    if (failure && !probe_spec_is_glob(search->spec))
        return TAKE_PTR(failure);

    FOREACH(site, sites, n) {
        ProbePlace *place = add_place(search->places, file, site->name);
        if (!place)
            return no_memory();
        place->failure = TAKE_PTR(failure);
        if (place->failure)
            break;
        describe_place(search, architecture, site, place);
    }
    return NULL;
}

/* What an old version lacks is no failure. */
static Failure *add_version(const Search *search, ProbedFile *file, bool is_old) {
    CLEANUP(probe_sites_done) ProbeSites sites = {0};
    Failure *failure = find_sites(file, search->spec->kind, search->spec->name, &sites);

    if (!failure && sites.n == 0 && !is_old)
        return explain_no_site(file, search->spec);
    for (size_t start = 0, end; !failure && start < sites.n; start = end) {
        end = start + 1;
        while (end < sites.n && streq(sites.items[end].name, sites.items[start].name))
            end++;
        failure = add_name(search, file, sites.architecture, sites.items + start, end - start);
    }
    return failure;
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

static Failure *search_version(const Search *search, ProbedFile *file, bool is_old) {
    Watch *watch = APPEND(search->places->watches, search->places->n_watches);

    if (!watch)
        return no_memory();
    *watch = (Watch){hash_text(file->version + is_old, file->path), probed_file_ref(file),
                     is_old ? is_unused : is_replaced, release_file};

    Failure *failure = add_version(search, file, is_old);
    if (failure && failure->error == ENOMEM)
        return failure;
    if (!search->places->shortfall)
        search->places->shortfall = TAKE_PTR(failure);
    failure_unref(failure);
    return NULL;
}

static Failure *search_path(const Search *search, const char *procfs) {
    CLEANUP(probed_file_unrefp) ProbedFile *current = probed_file_open(search->spec->path);
    ProbedFile *old[OLD_VERSIONS_MAX];

    if (!current)
        return no_memory();
    size_t n_old = probed_file_old_versions(current, procfs, old);
    Failure *failure = search_version(search, current, false);
    FOREACH(file, old, n_old) {
        if (!failure)
            failure = search_version(search, *file, true);
        probed_file_unref(*file);
    }
    return failure;
}

static void drop_places(ProbePlaces *places) {
    FOREACH(place, places->items, places->n) {
        free(place->name);
        probed_file_unref(place->file);
        failure_unref(place->failure);
    }
    free(TAKE_PTR(places->items));
    places->n = 0;
    failure_unref(TAKE_PTR(places->shortfall));
}

Failure *probe_find_pmu(PmuSet *pmus, ProbeKind kind, const Pmu **ret) {
    int r = pmu_set_get(pmus, kind == PROBE_KERNEL ? "kprobe" : "uprobe", ret);

    if (r == -ENOENT)
        return failure_new(REASON_UNSUPPORTED, 0,
                           kind == PROBE_KERNEL ? "use a kernel built with CONFIG_KPROBE_EVENTS"
                                                : "use a kernel built with CONFIG_UPROBE_EVENTS",
                           "this kernel has no such probes");
    return r < 0 ? failure_from_errno(r, "the description of the probes' PMU") : NULL;
}

Failure *probe_locate(Discovery *discovery, const ProbeSpec *spec, ProbePlaces *ret) {
    CLEANUP(pmu_set_done) PmuSet pmus = {.sysfs = discovery->config->sysfs};
    Search search = {spec, .places = ret};

    int r = pmu_set_scan(&pmus);
    Failure *failure = r < 0 ? failure_from_errno(r, "listing the PMUs")
                             : probe_find_pmu(&pmus, spec->kind, &search.pmu);
    if (!failure)
        failure = search_path(&search, discovery->config->procfs);
    if (!failure && ret->n == 0)
        failure = TAKE_PTR(ret->shortfall);
    if (failure)
        drop_places(ret);
    return failure;
}

void probe_places_done(ProbePlaces *places) {
    drop_places(places);
    FOREACH(watch, places->watches, places->n_watches)
        if (watch->release)
            watch->release(watch->data);
    free(places->watches);
    *places = (ProbePlaces){0};
}

Failure *probe_list(const ProbeSpec *spec, Strings *events) {
    CLEANUP(probed_file_unrefp) ProbedFile *file = probed_file_open(spec->path);
    CLEANUP(probe_sites_done) ProbeSites sites = {0};
    Failure *failure = file ? find_sites(file, spec->kind, spec->name, &sites) : no_memory();

    FOREACH(site, sites.items, failure ? 0 : sites.n) {
        AUTO_FREE char *text = probe_spec_text(spec, site->name);
        bool again = site != sites.items && streq(site->name, site[-1].name);

        if (!text || (!again && !site->obstacle && strings_add(events, text) < 0))
            return no_memory();
    }
    return failure;
}
