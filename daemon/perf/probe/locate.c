/* SPDX-License-Identifier: MIT */
#include "perf/probe/locate.h"

#include "config/spelling.h"
#include "config/targets.h"
#include "perf/probe/sites.h"
#include "perf/probe/target_files.h"

typedef struct Search {
    Discovery *discovery;
    const ProbeSpec *spec;
    const Pmu *pmu;
    ProbePlaces *places;
} Search;

static Failure *no_memory(void) {
    return failure_from_errno(ENOMEM, "finding a probe");
}

static Failure *find_sites(ProbedFile *file, ProbeKind kind, SiteQuery query, ProbeSites *sites) {
    if (file->failure)
        return failure_ref(file->failure);

    AUTO_CLOSE int fd = probed_file_reopen(file);
    if (fd == -EWOULDBLOCK)
        return failure_new(REASON_BUSY, fd, "see /proc/locks; pmud goes on trying",
                           "another process has a lease on %s", file->path);

    CLEANUP(elf_file_done) ElfFile elf = {0};
    char path[PATH_MAX];
    Failure *failure = fd < 0 ? failure_from_errno(fd, "%s", file->path)
                              : elf_file_open(&elf, fd, file->path, false);
    if (failure)
        return failure;

    probed_file_real_path(file, path);
    query.path = path;
    query.debug = &file->debug;
    pthread_mutex_lock(&file->search_lock);
    int r = (kind == PROBE_USDT ? find_usdt_sites : find_function_sites)(&elf, &query, sites);
    pthread_mutex_unlock(&file->search_lock);
    if (r == -ELIBACC)
        return failure_new(REASON_NOT_FOUND, 0, "install libstdc++, or write the mangled symbol",
                           "%s has no symbol %s, and its C++ names cannot be read", file->path,
                           query.name);
    return r < 0 ? failure_from_errno(r, "%s", file->path) : NULL;
}

static SiteQuery query_of(const ProbeSpec *spec) {
    return (SiteQuery){spec->name, probe_spec_is_glob(spec)};
}

static Failure *explain_no_site(ProbedFile *file, const ProbeSpec *probe) {
    CLEANUP(probe_sites_done) ProbeSites all = {0};
    Spelling spelling = {.word = probe->name};

    failure_unref(find_sites(file, probe->kind, (SiteQuery){"*", true, .is_listing = true}, &all));
    FOREACH(site, all.items, all.n)
        spelling_offer(&spelling, site->name);
    if (probe->kind == PROBE_USDT)
        return failure_new(REASON_NOT_FOUND, 0, "see: pmud list 'usdt:PATH:*'",
                           "%s has no USDT probe %s%s", file->path, probe->name,
                           spelling_hint(&spelling));
    return failure_new(
        REASON_NOT_FOUND, 0,
        all.is_stripped ? "install its debug package: the file is stripped, and has only the "
                          "functions that it exports; see: pmud list 'uprobe:PATH:*'"
                        : "see: pmud list 'uprobe:PATH:*'; an inlined function has no symbol",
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

/* A file's names are somebody else's text. */
static bool is_printable(const char *text) {
    while (*text && utf8_is_printable(text))
        text += utf8_length(text);
    return !*text;
}

/* The sites of one name. If one cannot be probed, the sum of the others would be a wrong number. */
static Failure *add_name(const Search *search, ProbedFile *file, Architecture architecture,
                         const ProbeSite *sites, size_t n) {
    AUTO_FAILURE Failure *failure = NULL;

    for (size_t i = 0; !failure && i < n; i++)
        failure = check_site(search->pmu, &sites[i]);
    if (failure && !probe_spec_is_glob(search->spec))
        return TAKE_PTR(failure);

    if (!failure && sites->is_split &&
        discovery_note(search->discovery,
                       "The compiler has split %s in %s; calls in which it has inlined the start "
                       "are not counted",
                       sites->name, file->path) < 0)
        return no_memory();

    FOREACH(site, sites, n) {
        ProbePlace *place = add_place(search->places, file, site->name);
        if (!place)
            return no_memory();
        place->failure = TAKE_PTR(failure);
        if (place->failure)
            break;
        describe_place(search, architecture, site, place);
        if (site->folded &&
            discovery_note(search->discovery,
                           "%s in %s shares its address with %s; their calls are counted too",
                           site->name, file->path,
                           is_printable(site->folded) ? site->folded : "other functions") < 0)
            return no_memory();
    }
    return NULL;
}

static void release_file(void *file) {
    probed_file_unref(file);
}

static bool is_free_of_lease(void *file, const Config *config) {
    AUTO_CLOSE int fd = probed_file_reopen(file);

    return fd != -EWOULDBLOCK;
}

static int watch_lease(ProbePlaces *places, ProbedFile *file) {
    Watch *watch = APPEND(places->watches, places->n_watches);

    if (!watch)
        return -ENOMEM;
    *watch = (Watch){hash_text(file->version, "lease"), probed_file_ref(file), is_free_of_lease,
                     release_file};
    return 0;
}

/* What an optional file lacks, as an old version may, is no failure. */
static Failure *add_names(const Search *search, ProbedFile *file, const char *root,
                          bool is_optional) {
    CLEANUP(probe_sites_done) ProbeSites sites = {0};
    SiteQuery query = query_of(search->spec);

    query.root = root;
    AUTO_FAILURE Failure *failure = find_sites(file, search->spec->kind, query, &sites);
    if (failure && failure->error == EWOULDBLOCK && watch_lease(search->places, file) < 0)
        return no_memory();
    if (failure && is_optional && failure->reason == REASON_INVALID)
        return NULL;
    if (!failure && sites.n == 0 && !is_optional)
        return explain_no_site(file, search->spec);
    for (size_t i = 0, n; !failure && i < sites.n; i += n) {
        n = probe_sites_run(&sites, i);
        failure = add_name(search, file, sites.architecture, sites.items + i, n);
    }
    return TAKE_PTR(failure);
}

/* Takes the failure, which may be NULL. One file's costs only its own hits; a lack of memory may
 * have left some of its places out, and is returned. */
static Failure *fall_short(const Search *search, Failure *failure) {
    if (failure && failure->error == ENOMEM)
        return failure;
    if (!search->places->shortfall)
        search->places->shortfall = TAKE_PTR(failure);
    failure_unref(failure);
    return NULL;
}

static bool is_replaced(void *file, const Config *config) {
    return !probed_file_is_current(file);
}

static bool is_unused(void *file, const Config *config) {
    return !probed_file_is_in_use(file, config->procfs);
}

static Failure *watch_version(const Search *search, ProbedFile *file, bool is_old) {
    Watch *watch = APPEND(search->places->watches, search->places->n_watches);

    if (!watch)
        return no_memory();
    *watch = (Watch){hash_text(file->version + is_old, file->path), probed_file_ref(file),
                     is_old ? is_unused : is_replaced, release_file};
    return NULL;
}

/* Versions beyond the limit are watched too, so that the report lasts as long as they do. */
static Failure *search_path(const Search *search) {
    CLEANUP(probed_file_unrefp) ProbedFile *current = probed_file_open(search->spec->path);
    CLEANUP(probed_files_done) ProbedFiles old = {0};

    if (!current || probed_file_old_versions(current, search->discovery->config->procfs, &old) < 0)
        return no_memory();

    if (current->is_copy &&
        discovery_note(
            search->discovery,
            "overlayfs has copied %s up; hits in processes that started before are not counted",
            current->path) < 0)
        return no_memory();

    Failure *failure = watch_version(search, current, false);
    for (size_t i = 0; !failure && i < old.n; i++)
        failure = watch_version(search, old.items[i], true);
    if (!failure)
        failure = fall_short(search, add_names(search, current, NULL, false));
    for (size_t i = 0; !failure && i < MIN(old.n, PROBED_FILES_MAX - 1); i++)
        failure = fall_short(search, add_names(search, old.items[i], NULL, true));
    if (failure || old.n < PROBED_FILES_MAX)
        return failure;
    return fall_short(
        search, failure_new(REASON_UNSUPPORTED, 0, "restart the processes that run old versions",
                            "more than %d versions of %s are in use, and hits in the others are "
                            "missed",
                            PROBED_FILES_MAX, current->path));
}

static Failure *search_targets(const Search *search) {
    CLEANUP(target_files_done) TargetFiles files = {0};
    const SectionConfig *section = search->discovery->section;
    Config *config = search->discovery->config;
    const char *name = search->spec->path;
    ProbePlaces *places = search->places;
    Failure *failure = NULL;
    char root[PATH_MAX];

    if (!section_has_targets(section))
        return failure_new(REASON_INVALID, 0, "write the file's whole path", PROBE_NEEDS_TARGETS);
    Watch *watch = APPEND(places->watches, places->n_watches);
    if (!watch || target_files_find(config, section, name, &files) < 0 ||
        target_files_watch(&files, config, section, name, watch) < 0) {
        places->n_watches -= watch != NULL;
        return no_memory();
    }

    places->shortfall = TAKE_PTR(files.shortfall);
    for (size_t i = 0; !failure && i < files.n; i++) {
        const TargetFile *item = &files.items[i];

        (void)snprintf(root, sizeof(root), "%s/%d/root", config->procfs, item->pid);
        failure = fall_short(
            search, add_names(search, item->file, item->pid != 0 ? root : NULL, !item->is_mapped));
    }
    if (failure || places->n > 0 || places->shortfall)
        return failure;
    if (files.n > 0)
        return add_names(search, files.items->file, NULL, false);
    places->is_idle = !files.has_processes;
    return failure_new(REASON_NOT_FOUND, 0,
                       "check the name against /proc/PID/maps; pmud goes on looking",
                       places->is_idle ? "none of the section's targets is running, to find %s in"
                                       : "none of the section's targets has a file called %s",
                       name);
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
    Search search = {discovery, spec, .places = ret};

    int r = pmu_set_scan(&pmus);
    Failure *failure = r < 0 ? failure_from_errno(r, "listing the PMUs")
                             : probe_find_pmu(&pmus, spec->kind, &search.pmu);
    if (!failure)
        failure = spec->path[0] == '/' ? search_path(&search) : search_targets(&search);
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
    if (spec->path[0] != '/')
        return failure_new(REASON_INVALID, 0, "write the file's whole path", PROBE_NEEDS_TARGETS);

    CLEANUP(probed_file_unrefp) ProbedFile *file = probed_file_open(spec->path);
    CLEANUP(probe_sites_done) ProbeSites sites = {0};
    SiteQuery query = query_of(spec);

    query.is_listing = true;
    Failure *failure = file ? find_sites(file, spec->kind, query, &sites) : no_memory();
    for (size_t i = 0, n; !failure && i < sites.n; i += n) {
        AUTO_FREE char *text = probe_spec_text(spec, sites.items[i].name);
        bool works = text && strlen(text) <= EVENT_MAX && is_printable(text);

        n = probe_sites_run(&sites, i);
        FOREACH(site, sites.items + i, n)
            works &= !site->obstacle;
        if (!text || (works && strings_add(events, text) < 0))
            return no_memory();
    }
    return failure;
}
