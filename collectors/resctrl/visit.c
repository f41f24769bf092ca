/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/visit.h"

#include <sys/file.h>

#include "base/file.h"
#include "collectors/resctrl/fs.h"

static int lock_directory(const char *sysfs, const char *name) {
    AUTO_CLOSE int fd = open_path(O_RDONLY | O_DIRECTORY, RESCTRL_ROOT "/%s", sysfs, name);

    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

/* This file has all that pmud ever writes to resctrl. */
static int claim_ownership(const char *sysfs) {
    return lock_directory(sysfs, "mon_groups");
}

/* resctrl's advisory lock, as a descriptor; -EWOULDBLOCK if another program has it. */
static int lock_for_changes(const char *sysfs) {
    return lock_directory(sysfs, ".");
}

/* With the lock if it is free; a group that stays behind would do more harm than this. */
void remove_own_groups(const char *sysfs) {
    CLEANUP(resctrl_groups_done) ResctrlGroups groups = {0};
    AUTO_CLOSE int lock = lock_for_changes(sysfs);

    (void)lock;
    (void)resctrl_groups_list(&groups, sysfs);
    FOREACH(group, groups.items, groups.n)
        if (group->serial != 0)
            (void)rmdir(group->path);
}

void remove_abandoned_groups(const char *sysfs) {
    CLEANUP(resctrl_groups_done) ResctrlGroups groups = {0};
    bool found = false;

    (void)resctrl_groups_list(&groups, sysfs);
    FOREACH(group, groups.items, groups.n)
        found |= group->serial != 0;

    AUTO_CLOSE int ownership = found ? claim_ownership(sysfs) : -1;
    if (ownership >= 0)
        remove_own_groups(sysfs);
}

/* The file is "res:CONTROL\nmon:MONITOR", with / for the root. */
static int may_move(const char *procfs, pid_t tid, const char *control, uint64_t serial) {
    AUTO_FREE char *head = format_text("res:%s\nmon:", control), *text = NULL;

    int r = head ? read_text(&text, "%s/%d/cpu_resctrl_groups", procfs, tid) : -ENOMEM;
    if (r == -ESRCH || (r == -ENOENT && !path_exists("%s/%d", procfs, tid)))
        return false;
    if (r < 0)
        return r;

    const char *monitor = startswith(text, head);
    return monitor && (monitor[0] ? own_group_serial(monitor) != 0 : serial != 0);
}

static int move_thread(const Config *config, pid_t tid, const char *control, uint64_t serial) {
    AUTO_FREE char *path = group_path(config->sysfs, control, serial);
    char text[16];

    int r = path ? may_move(config->procfs, tid, control, serial) : -ENOMEM;
    if (r <= 0)
        return r;

    AUTO_CLOSE int fd = open_path(O_WRONLY, "%s/tasks", path);
    r = fd < 0 ? fd : write_all(fd, text, (size_t)snprintf(text, sizeof(text), "%d\n", tid));
    /* The thread or the group has gone, or the thread's control group is another by now. */
    return r == -ESRCH || r == -ENOENT || r == -ENODEV || r == -EINVAL ? 0 : r;
}

static int make_group(const char *sysfs, const char *control, uint64_t serial) {
    AUTO_FREE char *path = group_path(sysfs, control, serial);

    return !path ? -ENOMEM : mkdir(path, 0755) < 0 ? -errno : 0;
}

static int remove_group(const char *sysfs, const char *control, uint64_t serial) {
    AUTO_FREE char *path = group_path(sysfs, control, serial);

    return !path ? -ENOMEM : rmdir(path) < 0 && errno != ENOENT ? -errno : 0;
}

bool visit_has_changes(const Visit *visit) {
    FOREACH(task, visit->existing, visit->n_existing)
        if (task->remove)
            return true;
    return visit->n_moves > 0 || visit->n_wanted > 0;
}

static void note_failure(Visit *visit, int error, const char *action) {
    if (visit->failure || error >= 0)
        return;
    if (error == -EROFS)
        visit->failure = failure_new(REASON_PERMISSION, error,
                                     "add ReadWritePaths=-/sys/fs/resctrl to the unit, or mount it "
                                     "into the container for writing",
                                     "resctrl is read-only for pmud");
    else if (error == -EACCES || error == -EPERM)
        visit->failure =
            failure_new(REASON_PERMISSION, error, "run pmud as root, with CAP_DAC_OVERRIDE",
                        "pmud may not %s", action);
    else
        visit->failure = failure_from_errno(error, "pmud cannot %s", action);
}

static void read_groups(Visit *visit) {
    visit->read_at = now_usec();
    FOREACH(task, visit->existing, visit->n_existing) {
        AUTO_FREE char *path =
            group_path(visit->config->sysfs, task->node->place.control, task->serial);
        int r = path ? cache_readings_take(&task->readings, path, visit->features) : -ENOMEM;

        if (r < 0)
            visit->read_error = r;
    }
}

static void change_groups(Visit *visit) {
    const char *sysfs = visit->config->sysfs;

    FOREACH(task, visit->existing, visit->n_existing)
        if (task->remove)
            note_failure(
                visit, task->result = remove_group(sysfs, task->node->place.control, task->serial),
                "remove a monitor group");

    /* After an EBUSY, an RMID that becomes clean must not go to a later waiter. */
    int last = 0;
    FOREACH(task, visit->wanted, visit->n_wanted) {
        task->result = last =
            last == -EBUSY ? last : make_group(sysfs, task->node->place.control, task->serial);
        if (last != -EBUSY && last != -ENOSPC && last != -ENOENT)
            note_failure(visit, last, "make a monitor group");
    }
}

/* Whatever has pmud's prefix then is from a pmud that was killed. */
static Failure *become_owner(Visit *visit) {
    const char *sysfs = visit->config->sysfs;
    Failure *failure = find_features(sysfs, &(unsigned){0});

    if (failure)
        return failure;
    visit->ownership = claim_ownership(sysfs);
    if (visit->ownership == -EWOULDBLOCK)
        return failure_new(REASON_BUSY, 0, "stop it; this one then takes over",
                           "another pmud has monitor groups");
    if (visit->ownership < 0)
        return failure_from_errno(visit->ownership, RESCTRL_ROOT "/mon_groups", sysfs);
    remove_own_groups(sysfs);
    return NULL;
}

void visit_run(Visit *visit) {
    bool changes = visit_has_changes(visit);
    AUTO_CLOSE int lock = changes ? lock_for_changes(visit->config->sysfs) : -1;

    visit->locked_out = lock == -EWOULDBLOCK;
    if (changes && !visit->locked_out)
        note_failure(visit, lock, "lock resctrl");

    FOREACH(move, visit->moves, lock >= 0 ? visit->n_moves : 0) {
        int r = move_thread(visit->config, move->tid, move->control, move->serial);
        note_failure(visit, r, "move a thread into a monitor group");
        move->made = r >= 0;
    }
    read_groups(visit);
    if (lock >= 0)
        change_groups(visit);
    closep(&lock);

    if (visit->scan.config &&
        (visit->ownership >= 0 || !(visit->scan.failure = become_owner(visit))))
        scan_run(&visit->scan);
}

void visit_done(Visit *visit) {
    FOREACH(task, visit->existing, visit->n_existing)
        cache_readings_done(&task->readings);
    free(visit->moves);
    free(visit->existing);
    free(visit->wanted);
    scan_done(&visit->scan);
    failure_unref(visit->failure);
    config_unref(visit->config);
    *visit = (Visit){.ownership = visit->ownership};
}
