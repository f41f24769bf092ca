/* SPDX-License-Identifier: MIT */
#include "perf/counting/group.h"

#define ATTACH_ATTEMPTS 3
#define ROW_ATTEMPTS 8

typedef struct Opener {
    Group *group;
    Facts *facts;
    const char *procfs;
    bool may_race; /* a refusal is not believed yet */
} Opener;

static int open_once(const Member *member, OpenSite site) {
    return perf_open(member->code ? &member->code->traits : &dummy_traits, site);
}

static bool is_offline(int cpu) {
    AUTO_CLOSE int dummy = cpu < 0 ? -1 : perf_open(&dummy_traits, (OpenSite){cpu, -1, -1});

    return dummy == -ENODEV;
}

static bool has_ended(const Workload *workload, int error) {
    return workload->kind == WORKLOAD_CGROUP
               ? error == -ENOENT && !path_exists("%s", workload->path)
               : error == -ESRCH;
}

static Failure *explain(const Opener *opener, const EventCode *code, OpenSite site, int error) {
    const EventTraits *traits = code ? &code->traits : &dummy_traits;

    facts_gather(opener->facts, opener->procfs);
    AUTO_FAILURE Failure *failure =
        explain_open_failure(opener->facts, traits, trials_run(traits, site, error), error);
    if (!code || !code->names_pmu)
        return TAKE_PTR(failure);
    return failure_new(failure->reason, error, failure->remedy, "%s: %s", code->name,
                       failure->cause);
}

/* On failure the member has a Failure, or else the group a status. */
static int open_member(const Opener *opener, Member *member, OpenSite site, EventFd *event) {
    Group *group = opener->group;
    AUTO_CLOSE int fd = open_once(member, site);

    /* ENODEV is the answer both for an offline CPU and of some drivers. */
    if (fd == -ENODEV && is_offline(site.cpu))
        group->status = GROUP_LOST;
    else if (fd == -ENODEV)
        fd = open_once(member, site);
    if (fd < 0 && has_ended(group->workload, fd))
        group->status = GROUP_GONE;
    else if (fd < 0 && opener->may_race && (site.leader >= 0 || group->n_rows > 1))
        group->status = GROUP_RACED;
    if (group->status != GROUP_SOUND)
        return fd;

    const char *filter = member->code ? member->code->traits.filter : NULL;
    int r = fd < 0 ? fd : perf_id(fd, &event->id);
    if (r < 0)
        member->failure = failure_on_cpu(explain(opener, member->code, site, r), site.cpu);
    else if (filter && (r = perf_set_filter(fd, filter)) < 0)
        member->failure = explain_filter_failure(&member->code->traits, r);
    else
        event->fd = TAKE_FD(fd);
    return r;
}

static void close_rows_from(Group *group, size_t first) {
    for (; group->n_rows > first; group->n_rows--)
        for (size_t i = group->n_members; i-- > 0;)
            closep(&group_fd(group, group->n_rows - 1, i)->fd);
}

/* Takes the failure. */
static void fail_all(Group *group, Failure *failure) {
    close_rows_from(group, 0);
    FOREACH(member, group->members, group->n_members)
        if (!member->failure)
            member->failure = failure_ref(failure);
    failure_unref(failure_on_cpu(failure, group->cpu));
}

static Failure *blame(const Member *member) {
    const Failure *failure = member->failure;

    if (!member->code)
        return failure_ref(member->failure);
    return failure_new(failure->reason, failure->error, failure->remedy,
                       "%s, of its group, failed: %s", member->code->name, failure->cause);
}

/* False if the group as a whole is done for. The first member to open leads, in every row. */
static bool open_row(const Opener *opener, OpenSite site) {
    Group *group = opener->group;
    size_t row = group->n_rows++;

    for (size_t i = 0; i < group->n_members; i++)
        group_fd(group, row, i)->fd = -1;
    for (size_t i = 0; i < group->n_members; i++) {
        Member *member = &group->members[i];
        if (member->failure)
            continue;
        if (open_member(opener, member, site, group_fd(group, row, i)) >= 0) {
            if (site.leader < 0 && !(group->has_clock && i == 0)) {
                group->leader = i;
                site.leader = group_fd(group, row, i)->fd;
            }
        } else if (group->status != GROUP_SOUND) {
            close_rows_from(group, row);
            return false;
        } else if (!group->is_batch || (row > 0 && i == group->leader)) {
            fail_all(group, blame(member));
            return false;
        }
    }
    if (site.leader < 0)
        close_rows_from(group, 0);
    return site.leader >= 0;
}

static void open_cgroup(const Opener *opener, OpenSite site) {
    const Workload *cgroup = opener->group->workload;
    AUTO_CLOSE int directory = open_path(O_RDONLY | O_DIRECTORY, "%s", cgroup->path);
    struct stat st;

    site.pid = directory;
    site.cgroup = true;
    if (directory < 0 && directory != -ENOENT && directory != -ENODEV)
        fail_all(opener->group, failure_from_errno(directory, "%s", cgroup->path));
    else if (directory < 0 || fstat(directory, &st) < 0 || st.st_ino != cgroup->identity)
        opener->group->status = GROUP_GONE;
    else
        (void)open_row(opener, site);
}

/* The kernel refuses a sibling if the thread is exiting, or has just swapped its events with those
 * of a thread that it started. */
static bool open_thread(const Opener *opener, OpenSite site) {
    Opener attempt = *opener;

    for (int left = ROW_ATTEMPTS;; left--) {
        attempt.may_race = left > 1;
        bool opened = open_row(&attempt, site);
        if (opener->group->status != GROUP_RACED)
            return opened;
        opener->group->status = GROUP_SOUND;
    }
}

static bool open_threads(const Opener *opener, OpenSite site, const TaskIds *threads) {
    Group *group = opener->group;

    if (threads->n > group->max_rows)
        group->status = GROUP_LOST;
    for (size_t i = 0; group->status == GROUP_SOUND && i < threads->n; i++) {
        site.pid = threads->items[i];
        if (!open_thread(opener, site) && group->status != GROUP_GONE)
            return false;
        group->status = GROUP_SOUND; /* one thread's end is not the process's */
    }
    return group->status == GROUP_SOUND;
}

static void find_doubtful(Group *group, const TaskIds *opened) {
    TaskIds *now = &group->doubtful;
    size_t n = 0;

    (void)task_ids_read(now, group->workload->path, "task");
    FOREACH(thread, now->items, now->n)
        if (!task_ids_contain(opened, *thread))
            now->items[n++] = *thread;
    now->n = n;
}

static void open_process(const Opener *opener, OpenSite site) {
    CLEANUP(task_ids_done) TaskIds threads = {0};
    Group *group = opener->group;
    const Workload *process = group->workload;

    site.inherit = true;
    for (int attempt = 0; attempt < ATTACH_ATTEMPTS; attempt++) {
        int r = task_ids_read(&threads, process->path, "task");
        if (r < 0 && r != -ENOENT && r != -ESRCH) {
            fail_all(group, failure_from_errno(r, "%s/task", process->path));
            return;
        }
        if (r >= 0 && !open_threads(opener, site, &threads))
            return;
        if (!process_is_alive(process)) {
            group->status = GROUP_GONE;
            return;
        }
        find_doubtful(group, &threads);
        if (group->n_rows > 0 && (group->doubtful.n == 0 || attempt == ATTACH_ATTEMPTS - 1))
            return;
        close_rows_from(group, 0);
    }
    group->status = GROUP_LOST;
}

static int enable(const Group *group) {
    int r = 0;

    for (size_t row = 0; r >= 0 && row < group->n_rows; row++) {
        r = perf_enable(group_fd(group, row, group->leader)->fd);
        if (r >= 0 && group->has_clock)
            r = perf_enable(group_fd(group, row, 0)->fd);
    }
    return r;
}

void open_group(Group *group, Facts *facts, const char *procfs) {
    const Workload *workload = group->workload;
    OpenSite site = {.cpu = group->cpu,
                     .pid = workload->kind == WORKLOAD_THREAD ? workload->tid : -1,
                     .leader = -1};
    Opener opener = {group, facts, procfs};

    assert(in_job() && group->opening);
    if (group->n_members == 0)
        return;
    site.until_exec = workload->pid != 0 && perf_follows_threads();
    group->fds = calloc(group->max_rows * group->n_members, sizeof(EventFd));
    if (!group->fds)
        fail_all(group, failure_from_errno(-ENOMEM, "opening"));
    else if (workload->kind == WORKLOAD_CGROUP)
        open_cgroup(&opener, site);
    else if (workload->kind == WORKLOAD_PROCESS)
        open_process(&opener, site);
    else if (workload->kind == WORKLOAD_THREAD)
        (void)open_thread(&opener, site);
    else
        (void)open_row(&opener, site);

    int r = group->status == GROUP_SOUND ? enable(group) : 0;
    const EventCode *last = group->members[group->n_members - 1].code;
    if (r < 0)
        fail_all(group, failure_from_errno(r, "enabling the counter"));
    else if (last && last->traits.sharing == SHARING_MULTIPLEXED) {
        facts_gather(facts, procfs);
        group->nmi_watchdog = facts->nmi_watchdog;
    }
    if (workload->pid != 0)
        group_mark_progress(group, task_cpu_ticks(workload));
}
