/* SPDX-License-Identifier: MIT */
#include "perf/event/tracefs.h"

#include <sys/mount.h>

#include "base/file.h"
#include "config/spelling.h"
#include "perf/event/foreign.h"

/* A private mount has no path but this one. */
#define BY_DESCRIPTOR "/proc/self/fd/%d/"

static int mount_privately(void) {
    AUTO_CLOSE int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -errno;

    AUTO_CLOSE int root =
        fsmount(context, FSMOUNT_CLOEXEC,
                MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    return root < 0 ? -errno : open_path(O_RDONLY | O_DIRECTORY, BY_DESCRIPTOR "events", root);
}

int tracefs_open(const char *sysfs, Failure **ret_failure) {
    int fd = open_path(O_RDONLY | O_DIRECTORY, "%s/kernel/tracing/events", sysfs);
    if (fd >= 0)
        return fd;
    if (fd == -EACCES) {
        *ret_failure = failure_new(REASON_PERMISSION, fd,
                                   "run pmud as root, give it CAP_DAC_READ_SEARCH, or mount "
                                   "tracefs with gid= and mode=750",
                                   "%s/kernel/tracing may not be read", sysfs);
        return -1;
    }
    if (fd != -ENOENT) {
        *ret_failure = failure_from_errno(fd, "%s/kernel/tracing/events", sysfs);
        return -1;
    }

    fd = open_path(O_RDONLY | O_DIRECTORY, "%s/kernel/debug/tracing/events", sysfs);
    if (fd < 0)
        fd = mount_privately();
    if (fd >= 0)
        return fd;
    if (fd == -ENODEV)
        *ret_failure =
            failure_new(REASON_UNSUPPORTED, fd, "use a kernel built with CONFIG_EVENT_TRACING",
                        "this kernel has no tracefs");
    else if (fd == -EPERM || fd == -EACCES || fd == -ENOSYS)
        *ret_failure = failure_new(
            REASON_PERMISSION, fd, "as root: mount -t tracefs tracefs /sys/kernel/tracing",
            "tracefs is not mounted at %s/kernel/tracing, and pmud may not mount it for itself",
            sysfs);
    else
        *ret_failure = failure_from_errno(fd, "mounting tracefs");
    return -1;
}

static int match_system(int events, const char *system, const char *pattern, Strings *names) {
    AUTO_STRINGS Strings entries = {0};

    /* "ftrace" has the tracers' own records, which cannot be counted. */
    int r =
        streq(system, "ftrace") ? 0 : list_directory(&entries, BY_DESCRIPTOR "%s", events, system);
    if (r < 0)
        return unless_gone(r);
    FOREACH(entry, entries.items, entries.n) {
        if (streq(*entry, "enable") || streq(*entry, "filter") || !glob_matches(pattern, *entry))
            continue;

        AUTO_FREE char *name = format_text("%s:%s", system, *entry);
        if (!name || strings_add(names, name) < 0)
            return -ENOMEM;
    }
    return 0;
}

int tracefs_match(int events, const char *pattern, Strings *names) {
    AUTO_FREE char *system_pattern = strndup(pattern, strcspn(pattern, ":"));
    AUTO_STRINGS Strings systems = {0};

    int r = system_pattern ? list_directory(&systems, BY_DESCRIPTOR, events) : -ENOMEM;
    for (size_t i = 0; r >= 0 && i < systems.n; i++)
        if (glob_matches(system_pattern, systems.items[i]))
            r = match_system(events, systems.items[i], strchr(pattern, ':') + 1, names);
    return r;
}

int tracefs_id(int events, const char *name, uint64_t *ret) {
    long long id;

    int r = read_integer(&id, BY_DESCRIPTOR "%.*s/%s/id", events, (int)strcspn(name, ":"), name,
                         strchr(name, ':') + 1);
    if (r >= 0)
        *ret = (uint64_t)id;
    return r;
}

int tracefs_format(int events, const char *name, RecordFormat *format) {
    AUTO_FREE char *text = NULL;

    int r = read_text(&text, BY_DESCRIPTOR "%.*s/%s/format", events, (int)strcspn(name, ":"), name,
                      strchr(name, ':') + 1);
    return r < 0 ? r : record_format_parse(text, format);
}

bool tracepoint_adds_nanoseconds(const char *tracepoint) {
    return startswith(tracepoint, "sched:sched_stat_") != NULL;
}

Failure *explain_no_tracepoint(int tracefs, const char *pattern) {
    Failure *foreign = explain_foreign_spelling(pattern);
    if (foreign)
        return foreign;

    AUTO_STRINGS Strings all = {0};
    Spelling spelling = {.word = pattern};
    AUTO_FREE char *system = format_text("%.*s:*", (int)strcspn(pattern, ":"), pattern);

    if (system && tracefs_match(tracefs, system, &all) >= 0 && all.n == 0)
        (void)tracefs_match(tracefs, "*:*", &all);
    FOREACH(known, all.items, all.n)
        spelling_offer(&spelling, *known);
    return failure_new(REASON_NOT_FOUND, 0,
                       "load the module that has it, or see 'pmud list' for this machine's events",
                       "this kernel has no such tracepoint%s", spelling_hint(&spelling));
}

static bool matches_any(const char *const *patterns, const char *tracepoint) {
    while (*patterns && !glob_matches(*patterns, tracepoint))
        patterns++;
    return *patterns;
}

/* The first of these count how often the task was interrupted, and the last fire only for the task
 * itself. */
bool tracepoint_may_hit_bystanders(const char *tracepoint) {
    static const char *const exempt[] = {"irq:*",
                                         "irq_vectors:*",
                                         "nmi:*",
                                         "ipi:ipi_entry",
                                         "ipi:ipi_exit",
                                         "powerpc:irq_*",
                                         "powerpc:timer_interrupt_*",
                                         "powerpc:doorbell_*",
                                         "syscalls:*",
                                         "raw_syscalls:*",
                                         "exceptions:*",
                                         NULL};

    return !matches_any(exempt, tracepoint);
}

Failure *explain_other_task(void) {
    return failure_new(
        REASON_INVALID, 0,
        "count task-clock for CPU time, and the event pressure of [cgroup] for waiting",
        "it reports on another task than the one that is running, so it cannot be counted by "
        "workload");
}
