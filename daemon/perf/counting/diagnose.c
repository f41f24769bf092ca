/* SPDX-License-Identifier: MIT */
#include "perf/counting/diagnose.h"

#include <linux/capability.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/file.h"

/* The kernel's own, which some probes let out. */
#define ENOTSUPP 524

static bool has_capability(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {0};

    return syscall(SYS_capget, &header, data) == 0 &&
           (data[capability / 32].effective >> (capability % 32) & 1);
}

static bool in_user_namespace(void) {
    AUTO_FREE char *map = NULL;

    return read_text(&map, "/proc/self/uid_map") >= 0 && !endswith(map, " 4294967295");
}

/* The first CPU's flags will do; the whole file is slow to make on a large machine. */
static bool is_virtual_machine(const char *procfs) {
    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s/cpuinfo", procfs);
    char text[4096] = "";

    return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, " hypervisor");
}

void facts_gather(Facts *facts, const char *procfs) {
    long long watchdog = 0;

    if (facts->known)
        return;
#ifndef __powerpc__ /* whose watchdog takes no counter */
    (void)read_integer(&watchdog, "%s/sys/kernel/nmi_watchdog", procfs);
#endif
    *facts = (Facts){
        .known = true,
        .syscall_error = perf_probe_syscall(),
        .seccomp = prctl(PR_GET_SECCOMP) > 0,
        .has_perfmon = has_capability(CAP_PERFMON),
        .has_sys_admin = has_capability(CAP_SYS_ADMIN),
        .in_user_namespace = in_user_namespace(),
        .virtual_machine = is_virtual_machine(procfs),
        .nmi_watchdog = watchdog > 0,
        .paranoid = INT64_MIN,
    };
    (void)read_integer(&facts->paranoid, "%s/sys/kernel/perf_event_paranoid", procfs);
}

static bool opens(const EventTraits *traits, OpenSite site) {
    AUTO_CLOSE int fd = perf_open(traits, site);

    return fd >= 0;
}

Trials trials_run(const EventTraits *traits, OpenSite site, int error) {
    EventTraits plain = *traits;
    Trials trials = {0};

    if (error == -ENOENT && site.cgroup)
        trials.cgroup_is_unattached =
            !opens(&dummy_traits, (OpenSite){site.cpu, site.pid, -1, .cgroup = true});
    if (error != -EINVAL && error != -EOPNOTSUPP && error != -ENOSPC && error != -E2BIG)
        return trials;
    bool had_leader = site.leader >= 0;
    site.leader = -1;
    plain.exclude = 0;
    if (had_leader)
        trials.opens_alone = opens(traits, site);
    if (!trials.opens_alone && traits->exclude != 0)
        trials.opens_without_modifiers = opens(&plain, site);
    if (!trials.opens_alone && !trials.opens_without_modifiers && site.pid >= 0)
        trials.opens_without_target =
            opens(traits, (OpenSite){site.cpu < 0 ? sched_getcpu() : site.cpu, -1, -1});
    return trials;
}

static Failure *explain_permission(const Facts *facts, int error) {
    if (facts->in_user_namespace)
        return failure_new(
            REASON_PERMISSION, error,
            "run pmud in the host's user namespace (no PrivateUsers=, no rootless container)",
            "pmud runs in a user namespace, whose capabilities do not count for performance "
            "counters");
    if (facts->has_sys_admin)
        return failure_new(REASON_PERMISSION, error,
                           "look for a denial in the audit log and in dmesg",
                           "pmud has CAP_SYS_ADMIN, so it is the driver, a security module or "
                           "kernel lockdown that refuses");
    if (facts->paranoid > 2)
        return failure_new(
            REASON_PERMISSION, error,
            facts->has_perfmon ? "give pmud CAP_SYS_ADMIN, or: sysctl kernel.perf_event_paranoid=2"
                               : "run pmud as root, or give it CAP_PERFMON and: sysctl "
                                 "kernel.perf_event_paranoid=2",
            "kernel.perf_event_paranoid is %lld, at which Debian's and Ubuntu's kernels demand "
            "CAP_SYS_ADMIN%s",
            facts->paranoid, facts->has_perfmon ? "; CAP_PERFMON is not enough" : "");
    if (facts->has_perfmon)
        return failure_new(
            REASON_PERMISSION, error,
            "give pmud CAP_SYS_ADMIN; if that does not help, look for a denial in the audit log",
            "pmud has CAP_PERFMON, but the driver or a security module demands more");
    if (facts->paranoid > 0)
        return failure_new(REASON_PERMISSION, error, "run pmud as root, or give it CAP_PERFMON",
                           "kernel.perf_event_paranoid is %lld, and pmud lacks CAP_PERFMON",
                           facts->paranoid);
    return failure_new(REASON_PERMISSION, error, "run pmud as root, or give it CAP_PERFMON",
                       "the kernel refuses, and pmud lacks CAP_PERFMON");
}

static Failure *explain_no_pmu(const Facts *facts, int error) {
    if (facts->virtual_machine)
        return failure_new(REASON_UNSUPPORTED, error,
                           "have the hypervisor pass the PMU through (QEMU: -cpu host,pmu=on), or "
                           "use a bare-metal instance",
                           "this virtual machine has no hardware PMU");
    return failure_new(REASON_UNSUPPORTED, error,
                       "see 'dmesg | grep -iE \"pmu|performance events\"'; in a virtual machine, "
                       "have the PMU passed through",
                       "the kernel has found no hardware PMU on this machine");
}

Failure *explain_machine_only(int error) {
    return failure_new(REASON_UNSUPPORTED, error,
                       "count it in a section without cgroups or processes",
                       "its PMU counts only for the whole machine");
}

Failure *explain_filter_failure(const EventTraits *traits, int error) {
    char remedy[1024];

    if (error == -ENOMEM)
        return failure_from_errno(error, "setting the filter");
    (void)snprintf(remedy, sizeof(remedy), "compare fields with numbers or quoted texts%s%s",
                   traits->fields ? "; the tracepoint's own fields are: " : "",
                   or_empty(traits->fields));
    return failure_new(REASON_INVALID, error, remedy, "the kernel rejects the filter '%s'",
                       traits->filter);
}

static Failure *explain_probe_refusal(const EventTraits *traits, int error) {
    if (traits->symbol && error == -ENOENT)
        return failure_new(REASON_NOT_FOUND, error,
                           "load the module that has it, or look it up in /proc/kallsyms",
                           "this kernel has no function %s", traits->symbol);
    if (traits->symbol)
        return failure_new(
            REASON_INVALID, error,
            "see /sys/kernel/tracing/available_filter_functions for those that can be probed",
            "the kernel will not probe %s", traits->symbol);
    return failure_new(REASON_INVALID, error,
                       "probe another place, and see the kernel's log (dmesg)",
                       "the kernel will not probe this place in %s", traits->file->path);
}

static Failure *explain_refusal(const Facts *facts, const EventTraits *traits, Trials trials,
                                int error) {
    uint32_t type = traits->encoding.type;

    if (trials.cgroup_is_unattached)
        return failure_new(REASON_INVALID, error,
                           "enable any controller in the root, as with: echo +pids "
                           ">/sys/fs/cgroup/cgroup.subtree_control",
                           "the kernel has not attached the perf_event controller to the cgroup");
    if (trials.opens_alone)
        return failure_new(REASON_INVALID, error, "split the group",
                           "it opens alone but not in its group: there are too many events for the "
                           "counters, or they cannot be counted together");
    if (trials.opens_without_modifiers)
        return failure_new(REASON_INVALID, error, "drop the modifiers",
                           "its PMU cannot tell user, kernel, host and guest apart in this way");
    if (trials.opens_without_target)
        return explain_machine_only(error);
    if (traits->symbol || traits->file)
        return explain_probe_refusal(traits, error);
    if (error == -E2BIG)
        return failure_new(REASON_UNSUPPORTED, error, "use a newer kernel",
                           "this kernel does not know config3");
    /* x86 says EINVAL for a generic event that the model has no code for. */
    if (error == -EINVAL && type != PERF_TYPE_HARDWARE && type != PERF_TYPE_HW_CACHE)
        return failure_new(REASON_INVALID, error,
                           "check its terms against /api/pmus, and try it with 'perf stat -a -e'",
                           "the kernel rejects this encoding, or this CPU or target for it");
    return failure_new(REASON_UNSUPPORTED, error, SEE_LIST,
                       "this machine's PMU does not have the event");
}

Failure *explain_open_failure(const Facts *facts, const EventTraits *traits, Trials trials,
                              int error) {
    struct rlimit limit = {0};

    if (facts->syscall_error != -EINVAL && facts->seccomp)
        return failure_new(
            REASON_PERMISSION, error,
            "allow perf_event_open in the container's seccomp profile, or in SystemCallFilter=",
            "a seccomp filter blocks perf_event_open");
    if (error == -ENOSYS)
        return failure_new(REASON_UNSUPPORTED, error, "use a kernel built with CONFIG_PERF_EVENTS",
                           "this kernel has no perf_event_open");
    /* No privilege would help, so it is the cause even when the kernel stopped at permissions. */
    if (traits->no_pmu && (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV ||
                           error == -EACCES || error == -EPERM))
        return explain_no_pmu(facts, error);

    bool denied = error == -EACCES || error == -EPERM;
    bool privileged = !facts->in_user_namespace &&
                      (facts->has_sys_admin || (facts->has_perfmon && facts->paranoid <= 2));
    Failure *peculiar = traits->explain && (privileged || !denied) ? traits->explain(error) : NULL;
    if (peculiar)
        return peculiar;

    switch (-error) {
    case EACCES:
    case EPERM:
        return explain_permission(facts, error);
    case ENOENT:
    case EOPNOTSUPP:
    case ENODEV:
    case ENXIO:
    case EINVAL:
    case ENOSPC:
    case E2BIG:
    case EILSEQ:
    case EADDRNOTAVAIL:
    case ENOTSUPP:
        return explain_refusal(facts, traits, trials, error);
    case EBUSY:
        return failure_new(REASON_BUSY, error, "stop the other user; pmud tries again by itself",
                           "another program holds the PMU, or holds it in another mode");
    case EMFILE:
        (void)getrlimit(RLIMIT_NOFILE, &limit);
        return failure_from_errno(error, "all %ju descriptors that pmud may have are in use",
                                  (uintmax_t)limit.rlim_cur);
    default:
        return failure_from_errno(error, "perf_event_open");
    }
}

Failure *explain_never_ran(const Facts *facts, size_t group_size) {
    if (group_size > 1 && facts->nmi_watchdog)
        return failure_new(
            REASON_NEVER_RAN, 0, "split the group, or free a counter: sysctl kernel.nmi_watchdog=0",
            "its group of %zu has never had enough counters at once; the NMI watchdog holds one",
            group_size);
    if (group_size > 1)
        return failure_new(REASON_NEVER_RAN, 0,
                           "split the group, or stop the programs that have pinned counters",
                           "its group of %zu has never had enough counters at once", group_size);
    return failure_new(REASON_NEVER_RAN, 0,
                       facts->nmi_watchdog ? "stop the programs that have pinned counters, or free "
                                             "one: sysctl kernel.nmi_watchdog=0"
                                           : "stop the programs that have pinned counters",
                       "it is open, but the kernel has never had a free counter for it");
}
