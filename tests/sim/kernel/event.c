/* SPDX-License-Identifier: MIT */
/* The four system calls on an event. An open makes its checks in the kernel's order. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "model.h"

#define KNOWN_FLAGS \
    (PERF_FLAG_FD_NO_GROUP | PERF_FLAG_FD_OUTPUT | PERF_FLAG_PID_CGROUP | PERF_FLAG_FD_CLOEXEC)
#define KNOWN_FORMATS                                                                   \
    (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_ID | \
     PERF_FORMAT_GROUP)
#define READING_MAX 16384

uint64_t descriptor_limit = 1 << 20;

/* No descriptor is used twice, so a call on a closed one always fails. */
static Event **events;
static size_t n_issued, n_open;

Event *event_find(int fd) {
    return fd >= FIRST_DESCRIPTOR && (size_t)(fd - FIRST_DESCRIPTOR) < n_issued
               ? events[fd - FIRST_DESCRIPTOR]
               : NULL;
}

static bool is_generic(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

Identity identify(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags) {
    Identity identity = {attr->type,
                         is_generic(attr) ? (uint32_t)attr->config
                                          : attr->config + attr->config1 * CONFIG1_FACTOR,
                         (uint64_t)cpu, TARGET_MACHINE};
    struct stat directory;

    if (flags & PERF_FLAG_PID_CGROUP) {
        identity.target_kind = TARGET_CGROUP;
        identity.target_id = fstat(pid, &directory) == 0 ? directory.st_ino : 0;
    } else if (pid != -1) {
        identity.target_kind = TARGET_TASK;
        identity.target_id = (uint64_t)pid;
    }
    return identity;
}

/* A generic event may name its PMU in the upper half of config, if the driver allows that.
 * Otherwise the PMU of type PERF_TYPE_RAW is asked, or where there is none, each in turn. */
static Pmu *pmu_for(const struct perf_event_attr *attr, int cpu) {
    uint64_t named = attr->config >> 32;

    if (!is_generic(attr))
        return pmu_find(attr->type);
    if (named == 0)
        return pmu_find(PERF_TYPE_RAW) ? pmu_find(PERF_TYPE_RAW) : pmu_of_core(cpu);

    Pmu *pmu = pmu_find(named);
    return pmu && (named == PERF_TYPE_RAW || pmu->settings[SETTING_EXTENDED_TYPE]) ? pmu : NULL;
}

static size_t reading_size(uint64_t format, size_t n_members) {
    size_t times = !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
                   (size_t) !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING);
    size_t each = format & PERF_FORMAT_ID ? 2 : 1;

    return sizeof(uint64_t) * (times + (format & PERF_FORMAT_GROUP ? 1 + n_members * each : each));
}

static int check_place(Event *event) {
    TargetKind kind = (TargetKind)event->identity.target_kind;

    if (kind == TARGET_TASK && (!event->target || event->target->gone))
        return -ESRCH;
    if (event->cpu >= machine_cpus() || event->cpu < (kind == TARGET_TASK ? -1 : 0))
        return -EINVAL;
    if (!event->pmu || !pmu_covers(event->pmu, event->cpu))
        return -ENOENT;
    if (event->pmu->driver->per_socket) {
        event->cpu = kind == TARGET_MACHINE ? socket_keeper(event->cpu) : -1;
        if (event->cpu < 0)
            return -EINVAL;
    }
    if (!event->target)
        return -EBADF;
    return event->target->gone ? -ENOENT : 0;
}

static int check_joining(const Event *event, const Event *leader) {
    const Group *group = leader->group;

    if (leader != leader_of(group) || leader->cpu != event->cpu || leader->target != event->target)
        return -EINVAL;
    if (event->target->kind == TARGET_TASK && leader->attr.inherit != event->attr.inherit)
        return -EINVAL;
    if (event->pmu->driver->fits && group->pmu && group->pmu != event->pmu)
        return -EINVAL;
    if (event->attr.pinned || event->attr.exclusive)
        return -EINVAL;
    return reading_size(event->attr.read_format | leader->attr.read_format, group->n_members + 1) >
                   READING_MAX
               ? -E2BIG
               : 0;
}

static int check(Event *event, const Event *leader) {
    int r = check_place(event);

    if (r == 0)
        r = event->pmu->driver->check(event, leader ? leader->group : NULL);
    if (r == 0 && leader)
        r = check_joining(event, leader);
    if (r == 0 && event->target->kind != TARGET_TASK && !cpu_is_online(event->cpu))
        r = -ENODEV;
    return r;
}

static int install(const Event *draft, const Event *leader) {
    Event *event = allocate(sizeof(Event));

    *event = *draft;
    event->resets_at_open = event->pmu->settings[SETTING_RESETS];
    group_join(leader ? leader->group : NULL, event);
    if ((n_issued & (n_issued - 1)) == 0)
        events = resize(events, (2 * n_issued + 1) * sizeof(Event *));
    events[n_issued++] = event;
    n_open++;
    event->id = n_issued;
    return FIRST_DESCRIPTOR + (int)n_issued - 1;
}

int event_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
               unsigned long flags) {
    const Event *leader = event_find(group_fd);

    if (flags & ~KNOWN_FLAGS)
        return -EINVAL;
    if (!attr)
        return -EFAULT;
    if (attr->read_format & ~(uint64_t)KNOWN_FORMATS || (attr->inherit_thread && !attr->inherit))
        return -EINVAL;
    if (flags & PERF_FLAG_PID_CGROUP && (pid == -1 || cpu == -1))
        return -EINVAL;
    if (n_open >= descriptor_limit)
        return -EMFILE;
    if (group_fd != -1 && !leader)
        return -EBADF;

    Event draft = {.identity = identify(attr, pid, cpu, flags),
                   .pmu = pmu_for(attr, cpu),
                   .cpu = cpu,
                   .state = attr->disabled ? STATE_OFF : STATE_ON};
    memcpy(&draft.attr, attr, MIN(sizeof(*attr), MAX(attr->size, PERF_ATTR_SIZE_VER0)));
    draft.target = target_find((TargetKind)draft.identity.target_kind, draft.identity.target_id);
    int r = check(&draft, leader);
    return r < 0 ? r : install(&draft, leader);
}

/* A real call takes time, so an enabled event never shows the same times twice. While the clock
 * stands still, each read borrows a nanosecond, which is paid back as soon as the clock moves. */
static void read_times(Event *leader) {
    uint64_t enabled =
        MAX(leader->enabled, leader->enabled_as_read + group_is_enabled(leader->group));
    uint64_t borrowed = group_is_running(leader->group) ? enabled - leader->enabled : 0;

    leader->enabled_as_read = enabled;
    leader->running_as_read = MAX(leader->running_as_read, leader->running + borrowed);
}

static uint64_t read_value(Event *event) {
    return event->pmu->driver->read ? event->pmu->driver->read(event) : event->value;
}

ssize_t event_read(int fd, void *data, size_t size) {
    Event *event = event_find(fd);
    uint64_t *out = data;

    if (!event)
        return -EBADF;
    group_update(event->group);
    if (event->state == STATE_ERROR)
        return 0;
    uint64_t format = event->attr.read_format;
    bool whole_group = format & PERF_FORMAT_GROUP;
    if (size < reading_size(format, event->group->n_members))
        return -ENOSPC;

    Event *first = whole_group ? leader_of(event->group) : event;
    read_times(first);
    *out++ = whole_group ? event->group->n_members : read_value(event);
    if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
        *out++ = first->enabled_as_read;
    if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
        *out++ = first->running_as_read;
    for (Event *member = first; member; member = whole_group ? TAILQ_NEXT(member, link) : NULL) {
        if (whole_group)
            *out++ = read_value(member);
        if (format & PERF_FORMAT_ID)
            *out++ = member->id;
    }
    return (char *)out - (char *)data;
}

static void control(Event *event, unsigned long request) {
    if (request == PERF_EVENT_IOC_RESET)
        event->value = 0;
    else if (request == PERF_EVENT_IOC_ENABLE)
        event->state = STATE_ON;
    else if (event->state == STATE_ON)
        event->state = STATE_OFF;
}

int event_ioctl(int fd, unsigned long request, void *argument) {
    Event *event = event_find(fd), *member;

    if (!event)
        return -EBADF;
    switch (request) {
    case PERF_EVENT_IOC_ID:
        *(uint64_t *)argument = event->id;
        return 0;
    case PERF_EVENT_IOC_SET_FILTER:
        return event->attr.type == PERF_TYPE_TRACEPOINT ? 0 : -EINVAL;
    case PERF_EVENT_IOC_ENABLE:
    case PERF_EVENT_IOC_DISABLE:
    case PERF_EVENT_IOC_RESET:
        group_update(event->group);
        TAILQ_FOREACH(member, &event->group->members, link)
            if (member == event || (uintptr_t)argument & PERF_IOC_FLAG_GROUP)
                control(member, request);
        return 0;
    default:
        return -ENOTTY;
    }
}

int event_close(int fd) {
    Event *event = event_find(fd);

    if (!event)
        return -EBADF;
    group_leave(event);
    events[fd - FIRST_DESCRIPTOR] = NULL;
    n_open--;
    free(event);
    return 0;
}
