/* SPDX-License-Identifier: MIT */
#include "perf/counting/syscall.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "perf/event/syntax.h"

/* config3 is newer than some systems' headers. A kernel that lacks it takes it while it is 0. */
#define CONFIG3_WORD 16
typedef union Attr {
    struct perf_event_attr attr;
    uint64_t words[CONFIG3_WORD + 1];
} Attr;

static int open_with(const EventTraits *traits, unsigned exclude, OpenSite site) {
    const Encoding *encoding = &traits->encoding;
    const char *symbol = encoding->config[2] == 0 ? traits->symbol : NULL;
    const char *probed = traits->file ? traits->file->handle : symbol;
    Attr a;

    memset(&a, 0, sizeof(a));
    a.attr.size = sizeof(a.words);
    a.attr.type = encoding->type;
    a.attr.config = encoding->config[0];
    a.attr.config1 = probed ? (uintptr_t)probed : encoding->config[1];
    a.attr.config2 = encoding->config[2];
    a.words[CONFIG3_WORD] = encoding->config[3];
    a.attr.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | PERF_FORMAT_TOTAL_TIME_ENABLED |
                         PERF_FORMAT_TOTAL_TIME_RUNNING;
    a.attr.disabled = site.leader < 0;
    a.attr.enable_on_exec = site.is_trial && site.leader < 0;
    a.attr.pinned = traits->pinned;
    a.attr.inherit = a.attr.inherit_thread = site.inherit;
    a.attr.remove_on_exec = site.until_exec;
    a.attr.exclude_user = (exclude & EXCLUDE_USER) != 0;
    a.attr.exclude_kernel = (exclude & EXCLUDE_KERNEL) != 0;
    a.attr.exclude_hv = (exclude & EXCLUDE_HYPERVISOR) != 0;
    a.attr.exclude_host = (exclude & EXCLUDE_HOST) != 0;
    a.attr.exclude_idle = (exclude & EXCLUDE_IDLE) != 0;
    a.attr.exclude_guest = (exclude & EXCLUDE_GUEST) != 0;

    long fd = syscall(SYS_perf_event_open, &a, site.pid, site.cpu, site.leader,
                      PERF_FLAG_FD_CLOEXEC | (site.cgroup ? PERF_FLAG_PID_CGROUP : 0));
    return fd < 0 ? -errno : (int)fd;
}

static int open_without_guests(const EventTraits *traits, OpenSite site) {
    if (traits->avoid_guests) {
        int fd = open_with(traits, traits->exclude | EXCLUDE_GUEST, site);

        if (fd != -EINVAL && fd != -EOPNOTSUPP)
            return fd;
    }
    return open_with(traits, traits->exclude, site);
}

/* Before Linux 6.6, Arm's PMUs refuse a generic event that names them in the upper half of its
 * config. Without that, the event goes to the PMU of the CPU that it is opened on. */
int perf_open(const EventTraits *traits, OpenSite site) {
    uint32_t type = traits->encoding.type;
    int fd = open_without_guests(traits, site);

    if (fd != -ENOENT || site.cpu < 0 || traits->encoding.config[0] <= UINT32_MAX ||
        (type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE))
        return fd;

    EventTraits unnamed = *traits;
    unnamed.encoding.config[0] &= UINT32_MAX;
    return open_without_guests(&unnamed, site);
}

const EventTraits dummy_traits = {.encoding = {PERF_TYPE_SOFTWARE, {PERF_COUNT_SW_DUMMY}},
                                  .sharing = SHARING_SOFTWARE};

/* `cgroup` alone does not put the event on the list of those that get records. `comm_exec` does,
 * and without `comm` it brings none of its own. */
int perf_open_cgroup_records(int cpu) {
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .cgroup = 1,
                                   .comm_exec = 1};
    long fd = syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);

    return fd < 0 ? -errno : (int)fd;
}

static bool follows_threads;

static void try_following_threads(void) {
    AUTO_CLOSE int fd = perf_open(
        &dummy_traits, (OpenSite){.cpu = -1, .leader = -1, .inherit = true, .until_exec = true});

    follows_threads = fd != -EINVAL;
}

bool perf_follows_threads(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)pthread_once(&once, try_following_threads);
    return follows_threads;
}

int perf_set_filter(int fd, const char *filter) {
    return ioctl(fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0 ? -errno : 0;
}

int perf_set_program(int fd, int program) {
    return ioctl(fd, PERF_EVENT_IOC_SET_BPF, program) < 0 ? -errno : 0;
}

int perf_enable(int fd) {
    return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

int perf_disable(int fd) {
    return ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) < 0 ? -errno : 0;
}

int perf_id(int fd, uint64_t *ret) {
    return ioctl(fd, PERF_EVENT_IOC_ID, ret) < 0 ? -errno : 0;
}

/* Unknown flags are the first thing that the kernel checks, before any permission. */
int perf_probe_syscall(void) {
    return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 ? -errno : 0;
}

int perf_read(int fd, GroupReading *ret) {
    ssize_t size = read(fd, ret, sizeof(*ret));

    if (size <= 0)
        return size == 0 ? -ENODATA : -errno;
    if (ret->n > GROUP_MEMBERS_MAX ||
        (size_t)size != offsetof(GroupReading, members) + ret->n * sizeof(ret->members[0]))
        return -EBADMSG;
    return 0;
}
