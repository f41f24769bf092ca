/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/scan.h"

#include "base/file.h"
#include "targets/tasks.h"

#define THREAD_LIST_MAX ((size_t)64 << 20)

static int add_thread(Scan *scan, ScannedThread thread) {
    ScannedThread *slot = APPEND(scan->threads, scan->n_threads);

    if (slot)
        *slot = thread;
    return slot ? 0 : -ENOMEM;
}

/* A thread of another PID namespace is listed as 0, or not at all. */
static int add_listed(Scan *scan, const char *directory, const char *file, ScannedThread thread) {
    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s/%s", directory, file);
    AUTO_BUFFER Buffer text = {0};

    int r = fd < 0 ? fd : read_all(fd, THREAD_LIST_MAX, &text);
    if (r >= 0 && !buffer_text(&text))
        return -ENOMEM;
    for (char *rest = text.data, *line; r >= 0 && (line = strsep(&rest, "\n"));)
        if ((thread.tid = (pid_t)strtol(line, NULL, 10)) > 0)
            r = add_thread(scan, thread);
    return r;
}

typedef struct CgroupWalk {
    Scan *scan;
    const Index *matched; /* by path */
    const char *name;     /* of the cgroup that matched */
    const char *path;
} CgroupWalk;

static int walk_cgroup(CgroupWalk walk);

static int on_child(const struct dirent *entry, void *userdata) {
    CgroupWalk walk = *(const CgroupWalk *)userdata;

    if (entry->d_type != DT_DIR)
        return 0;
    AUTO_FREE char *path = format_text("%s/%s", walk.path, entry->d_name);
    if (!(walk.path = path))
        return -ENOMEM;
    return index_find(walk.matched, path) ? 0 : walk_cgroup(walk);
}

/* The threads of descendants that did not match are the cgroup's own. */
static int walk_cgroup(CgroupWalk walk) {
    ScannedThread thread = {.cgroup = walk.name};

    int r = add_listed(walk.scan, walk.path, "cgroup.threads", thread);
    if (r == -ENOENT)
        r = add_listed(walk.scan, walk.path, "tasks", thread);
    return unless_gone(r < 0 ? r : visit_directory(walk.path, on_child, &walk));
}

static int add_process(Scan *scan, const Workload *process) {
    CLEANUP(task_ids_done) TaskIds tids = {0};
    int r = task_ids_read(&tids, process->path, "task");

    for (size_t i = 0; r >= 0 && i < tids.n; i++)
        r = add_thread(scan, (ScannedThread){tids.items[i], .process = process->name});
    return unless_gone(r);
}

static int add_workloads(Scan *scan) {
    AUTO_FREE IndexKey *keys = calloc(scan->n_workloads + 1, sizeof(IndexKey));
    CLEANUP(index_done) Index matched = {0};
    int r = keys ? 0 : -ENOMEM;

    for (size_t i = 0; r >= 0 && i < scan->n_workloads; i++) {
        keys[i].text = scan->workloads[i]->path;
        if (index_add(&matched, &keys[i]) == -ENOMEM)
            r = -ENOMEM;
    }
    for (size_t i = 0; r >= 0 && i < scan->n_workloads; i++) {
        const Workload *workload = scan->workloads[i];

        if (workload->pid == 0)
            r = walk_cgroup((CgroupWalk){scan, &matched, workload->name, workload->path});
        else if (process_is_alive(workload))
            r = add_process(scan, workload);
    }
    return r;
}

static int compare_threads(const void *a, const void *b) {
    return ((const ScannedThread *)a)->tid - ((const ScannedThread *)b)->tid;
}

/* A control group lists the threads of its monitor groups too. */
static void merge(ScannedThread *thread, const ScannedThread *other) {
    thread->cgroup = thread->cgroup ? thread->cgroup : other->cgroup;
    thread->process = thread->process ? thread->process : other->process;
    if (other->group && (!thread->group || other->group->monitor))
        thread->group = other->group;
}

static void merge_threads(Scan *scan) {
    size_t kept = 0;

    SORT(scan->threads, scan->n_threads, compare_threads);
    for (size_t i = 0; i < scan->n_threads;) {
        ScannedThread thread = scan->threads[i];

        while (++i < scan->n_threads && scan->threads[i].tid == thread.tid)
            merge(&thread, &scan->threads[i]);
        if (thread.cgroup || thread.process || (thread.group && thread.group->serial != 0))
            scan->threads[kept++] = thread;
    }
    scan->n_threads = kept;
}

static int scan_groups(Scan *scan, const char *sysfs) {
    long long n_rmids = 0;

    int r = read_integer(&n_rmids, RESCTRL_ROOT "/info/L3_MON/num_rmids", sysfs);
    if (r >= 0)
        r = resctrl_groups_list(&scan->groups, sysfs);
    FOREACH(group, scan->groups.items, scan->groups.n) {
        n_rmids -= group->serial == 0;
        if (r >= 0 && (group->monitor || !streq(group->control, ROOT_GROUP)))
            r = unless_gone(
                add_listed(scan, group->path, "tasks", (ScannedThread){.group = group}));
    }
    scan->n_rmids = (size_t)MAX(n_rmids, 0);
    return r;
}

void scan_run(Scan *scan) {
    const Config *config = scan->config;

    scan->failure = find_features(config->sysfs, &scan->features);
    if (!scan->failure)
        scan->failure = check_pid_namespace(config->procfs);
    if (scan->failure)
        return;

    int r = add_workloads(scan);
    if (r >= 0)
        r = scan_groups(scan, config->sysfs);
    if (r < 0)
        scan->failure =
            failure_from_errno(r, "listing the workloads' threads and the groups of resctrl");
    merge_threads(scan);
}

void scan_done(Scan *scan) {
    FOREACH(workload, scan->workloads, scan->n_workloads)
        workload_unref(*workload);
    free(scan->workloads);
    free(scan->threads);
    failure_unref(scan->failure);
    resctrl_groups_done(&scan->groups);
    *scan = (Scan){0};
}
