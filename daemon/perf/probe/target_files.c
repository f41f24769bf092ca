/* SPDX-License-Identifier: MIT */
#include "perf/probe/target_files.h"

#include "perf/probe/roots.h"
#include "targets/target_set.h"
#include "targets/tasks.h"

/* A file stays probed this long after its last process, so a restart misses nothing. */
#define LEAST_LINGER (10 * SECOND)
/* A watch rests for this many times the CPU time of its last search. */
#define REST_FACTOR 50
#define REST_MAX (10 * SECOND)
#define CGROUP_DEPTH_MAX 32

typedef struct Search {
    const char *procfs, *name;
    char *key;
    TargetFiles *files;
    const ProbedFiles *held;
    pid_t pid;
    struct stat last_root;
} Search;

bool file_goes_by(const char *file, const char *name) {
    const char *rest = startswith(file, name);

    if (!rest)
        return streq(name, "libc") && startswith(file, "ld-musl-");
    return !*rest || streq(rest, ".so") || startswith(rest, ".so.") ||
           (*rest == '.' && isdigit((unsigned char)rest[1])) ||
           (*rest == '-' && isdigit((unsigned char)rest[1]) && strstr(rest, ".so"));
}

static void fall_short(TargetFiles *files, Failure *failure) {
    if (files->shortfall)
        failure_unref(failure);
    else
        files->shortfall = failure;
}

static TargetFile *find_same_code(TargetFiles *files, int fd) {
    FOREACH(known, files->items, files->n)
        if (files_share_code(known->file->fd, fd))
            return known;
    return NULL;
}

/* A process goes on running the original after a copy-up, though its links lead to the copy. So
 * one process is remembered for each file, for as long as it lives. */
static void track_user(const Search *search, ProbedFile *file, int fd) {
    struct stat st;

    if (!file->is_on_overlay || fstat(fd, &st) < 0 || st.st_dev != file->device ||
        st.st_ino != file->inode)
        return;
    if (!file->was_copied_up && !path_exists("%s/%d/root", search->procfs, file->user))
        file->user = search->pid;
    if (file->was_copied_up && file->user == search->pid && !search->files->original)
        search->files->original = probed_file_ref(file);
}

static int add_file(Search *search, int handle, const char *path, bool is_mapped) {
    TargetFiles *files = search->files;
    AUTO_CLOSE int fd = handle;
    TargetFile *known = find_same_code(files, fd);

    FOREACH(file, search->held->items, is_mapped ? search->held->n : 0)
        track_user(search, *file, fd);
    if (!known && files->n == PROBED_FILES_MAX) {
        fall_short(files, failure_new(REASON_UNSUPPORTED, 0, "divide the targets among sections",
                                      "the targets have more than %d different files called %s, "
                                      "and hits in the others are missed",
                                      PROBED_FILES_MAX, search->name));
        return 0;
    }
    if (!known) {
        ProbedFile *file = probed_file_adopt(TAKE_FD(fd), path, search->key);
        if (!file)
            return -ENOMEM;
        known = &files->items[files->n++];
        *known = (TargetFile){file};
        if (is_mapped && !file->failure)
            track_user(search, file, file->fd);
    }
    known->pid = search->pid;
    known->is_mapped |= is_mapped;
    known->file->seen_at = now_usec();
    return 0;
}

static int add_mapping(const Mapping *mapping, void *userdata) {
    Search *search = userdata;

    if (!file_goes_by(strrchr(mapping->path, '/') + 1, search->name))
        return 0;
    int fd = open_path(O_PATH, "%s", mapping->link);
    return fd < 0 ? unless_gone(fd) : add_file(search, fd, mapping->path, true);
}

/* A program that runs only for moments is never seen in a mapping. */
static int add_installed(Search *search) {
    static const char *const directories[] = {"/usr/local/sbin", "/usr/local/bin", "/usr/sbin",
                                              "/usr/bin",        "/sbin",          "/bin"};
    char root[PATH_MAX], path[PATH_MAX];
    struct stat st;

    (void)snprintf(root, sizeof(root), "%s/%d/root", search->procfs, search->pid);
    if (stat(root, &st) < 0)
        return -errno;
    if (st.st_dev == search->last_root.st_dev && st.st_ino == search->last_root.st_ino)
        return 0;
    search->last_root = st;
    FOREACH(directory, directories, ELEMENTSOF(directories)) {
        (void)snprintf(path, sizeof(path), "%s/%s", *directory, search->name);
        int fd = open_in_root(root, path);
        if (fd >= 0)
            return add_file(search, fd, path, false);
    }
    return 0;
}

static int add_process(Search *search, pid_t pid) {
    search->pid = find_live_thread(search->procfs, pid);
    search->files->has_processes = true;

    int r = visit_mapped_code(search->procfs, search->pid, add_mapping, search);
    if (r >= 0)
        r = add_installed(search);
    if (r == -EACCES || r == -EPERM)
        fall_short(search->files,
                   failure_new(REASON_PERMISSION, r,
                               "give pmud CAP_SYS_PTRACE and CAP_SYS_ADMIN; for the systemd unit, "
                               "add CapabilityBoundingSet=CAP_SYS_PTRACE in a drop-in",
                               "pmud may not see which files the section's targets run"));
    else if (r != -ENOMEM && unless_gone(r) < 0)
        fall_short(search->files, failure_from_errno(r, "the files of the section's targets"));
    return r == -ENOMEM ? r : 0;
}

typedef struct Descent {
    Search *search;
    const char *path;
    unsigned depth;
} Descent;

static int add_cgroup(Descent descent);

static int add_child(const struct dirent *entry, void *userdata) {
    const Descent *parent = userdata;

    if (entry->d_type != DT_DIR)
        return 0;
    AUTO_FREE char *path = format_text("%s/%s", parent->path, entry->d_name);
    return path ? add_cgroup((Descent){parent->search, path, parent->depth + 1}) : -ENOMEM;
}

static int add_cgroup(Descent descent) {
    AUTO_FREE char *pids = NULL;
    uint64_t pid;

    if (descent.depth > CGROUP_DEPTH_MAX)
        return -ELOOP;
    int r = read_text(&pids, "%s/cgroup.procs", descent.path);
    /* The processes of a threaded cgroup are listed in one above it. */
    if (r == -EOPNOTSUPP && descent.depth > 0)
        return 0;
    for (char *rest = pids; r >= 0 && rest;)
        if (parse_u64(strsep(&rest, "\n"), &pid) >= 0 && pid != 0)
            r = add_process(descent.search, (pid_t)pid);
    return unless_gone(r < 0 ? r : visit_directory(descent.path, add_child, &descent));
}

static int add_targets(Search *search, Config *config, const SectionConfig *section) {
    CLEANUP(target_scan_clear)
    TargetScan scan = {config, section,
                       KIND_BIT(section->cgroups.n > 0 ? WORKLOAD_CGROUP : WORKLOAD_PROCESS)};
    int r = 0;

    scan.failure = check_pid_namespace(search->procfs);
    if (!scan.failure)
        target_scan_run(&scan);
    if (scan.failure)
        fall_short(search->files, failure_ref(scan.failure));
    for (size_t i = 0; r >= 0 && i < scan.n; i++) {
        const Workload *workload = scan.items[i];

        r = workload->kind == WORKLOAD_CGROUP ? add_cgroup((Descent){search, workload->path})
                                              : add_process(search, workload->pid);
        if (r < 0 && r != -ENOMEM) {
            fall_short(search->files, failure_from_errno(r, "the processes of %s", workload->name));
            r = 0;
        }
    }
    return r;
}

/* Another container of the same image may still lead to the original. */
static void check_original(TargetFiles *files) {
    FOREACH(item, files->items, files->n)
        if (file_starts_with_page(item->file->fd, files->original->first_page) > 0)
            return;
    fall_short(
        files,
        failure_new(
            REASON_UNSUPPORTED, 0, "restart the processes that run it",
            "overlayfs has copied %s up, and hits in processes that started before are missed",
            files->original->path));
}

/* Those that are probed already come first, so that their counters go on. */
int target_files_find(Config *config, const SectionConfig *section, const char *name,
                      TargetFiles *ret) {
    AUTO_FREE char *key = format_text("[%s] %s", section->name, name);
    CLEANUP(probed_files_done) ProbedFiles held = {0};
    Search search = {config->procfs, name, key, ret, &held};

    int r = key ? probed_files_of(key, &held) : -ENOMEM;
    FOREACH(file, held.items, held.n)
        if (!probed_file_was_copied_up(*file) && ret->n < PROBED_FILES_MAX &&
            probed_file_is_intact(*file) && !find_same_code(ret, (*file)->fd))
            ret->items[ret->n++] = (TargetFile){probed_file_ref(*file)};
    if (r >= 0)
        r = add_targets(&search, config, section);

    size_t kept = 0;
    FOREACH(item, ret->items, ret->n)
        if (item->pid != 0 || now_usec() - item->file->seen_at < MAX(section->linger, LEAST_LINGER))
            ret->items[kept++] = *item;
        else
            probed_file_unref(item->file);
    ret->n = kept;
    if (ret->original)
        check_original(ret);
    return r;
}

void target_files_done(TargetFiles *files) {
    FOREACH(item, files->items, files->n)
        probed_file_unref(item->file);
    probed_file_unref(files->original);
    failure_unref(files->shortfall);
    *files = (TargetFiles){0};
}

typedef struct Watched {
    Config *config;
    const SectionConfig *section;
    uint64_t digest;
    usec_t rests_until;
    ProbedFile *files[PROBED_FILES_MAX], *original;
    char name[];
} Watched;

static uint64_t digest_of(const TargetFiles *files) {
    uint64_t digest = hash_text(files->n == 0 && files->has_processes,
                                files->shortfall ? files->shortfall->cause : NULL);

    FOREACH(item, files->items, files->n)
        digest += item->file->version;
    return digest + (files->original != NULL);
}

static bool has_changed(void *data, const Config *config) {
    CLEANUP(target_files_done) TargetFiles files = {0};
    usec_t start = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    Watched *watched = data;

    if (config != watched->config)
        return true;
    if (now_usec() < watched->rests_until)
        return false;

    int r = target_files_find(watched->config, watched->section, watched->name, &files);
    usec_t cost = clock_usec(CLOCK_THREAD_CPUTIME_ID) - start;
    watched->rests_until = now_usec() + MIN(cost * REST_FACTOR, REST_MAX);
    return r >= 0 && digest_of(&files) != watched->digest;
}

static void release(void *data) {
    Watched *watched = data;

    FOREACH(file, watched->files, PROBED_FILES_MAX)
        probed_file_unref(*file);
    probed_file_unref(watched->original);
    free(watched);
}

int target_files_watch(const TargetFiles *files, Config *config, const SectionConfig *section,
                       const char *name, Watch *ret) {
    Watched *watched = malloc(sizeof(Watched) + strlen(name) + 1);

    if (!watched)
        return -ENOMEM;
    *watched = (Watched){config, section, digest_of(files)};
    (void)stpcpy(watched->name, name);
    watched->original = probed_file_ref(files->original);
    for (size_t i = 0; i < files->n; i++)
        watched->files[i] = probed_file_ref(files->items[i].file);
    *ret = (Watch){hash_text(watched->digest, name), watched, has_changed, release};
    return 0;
}
