/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/changes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static int lock_directory(const char *sysfs, const char *name) {
    AUTO_CLOSE int fd =
        open_path(AT_FDCWD, O_RDONLY | O_DIRECTORY, RESCTRL_ROOT "/%s", sysfs, name);

    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

int claim_ownership(const char *sysfs) {
    return lock_directory(sysfs, "mon_groups");
}

int lock_for_changes(const char *sysfs) {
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

    int r = head ? read_text(AT_FDCWD, &text, "%s/%d/cpu_resctrl_groups", procfs, tid) : -ENOMEM;
    if (r == -ESRCH || (r == -ENOENT && !path_exists(AT_FDCWD, "%s/%d", procfs, tid)))
        return false;
    if (r < 0)
        return r;

    const char *monitor = startswith(text, head);
    return monitor && (monitor[0] ? own_group_serial(monitor) != 0 : serial != 0);
}

int move_thread(const Config *config, pid_t tid, const char *control, uint64_t serial) {
    AUTO_FREE char *path = group_path(config->sysfs, control, serial);
    char text[16];

    int r = path ? may_move(config->procfs, tid, control, serial) : -ENOMEM;
    if (r <= 0)
        return r;

    AUTO_CLOSE int fd = open_path(AT_FDCWD, O_WRONLY, "%s/tasks", path);
    r = fd < 0 ? fd : write_all(fd, text, (size_t)snprintf(text, sizeof(text), "%d\n", tid));
    /* The thread or the group has gone, or the thread's control group is another by now. */
    return r == -ESRCH || r == -ENOENT || r == -ENODEV || r == -EINVAL ? 0 : r;
}

int make_group(const char *sysfs, const char *control, uint64_t serial) {
    AUTO_FREE char *path = group_path(sysfs, control, serial);

    return !path ? -ENOMEM : mkdir(path, 0755) < 0 ? -errno : 0;
}

int remove_group(const char *sysfs, const char *control, uint64_t serial) {
    AUTO_FREE char *path = group_path(sysfs, control, serial);

    return !path ? -ENOMEM : rmdir(path) < 0 && errno != ENOENT ? -errno : 0;
}
