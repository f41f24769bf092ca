/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/code.h"

/* The only caller of perf_event_open. */

typedef struct OpenSite {
    int cpu;      /* -1: any */
    int pid;      /* -1: all */
    int leader;   /* -1: it leads a group of its own, and starts disabled */
    bool cgroup;  /* `pid` is a descriptor of its directory */
    bool inherit; /* by threads, not by child processes */
    bool until_exec;
    /* It will never be enabled. Arm's driver would leave such a leader out when it checks whether a
     * group fits, unless it waits for an exec. */
    bool is_trial;
} OpenSite;

/* A descriptor or a negative errno. Reads of it give a GroupReading. */
int perf_open(const EventTraits *traits, OpenSite site);

/* An event that counts nothing and needs no hardware. */
extern const EventTraits dummy_traits;

/* An event that only gets a PERF_RECORD_CGROUP for each cgroup that is made on the CPU. */
int perf_open_cgroup_records(int cpu);

/* Whether the kernel has `inherit` and `until_exec` as above, which came with Linux 5.13. */
bool perf_follows_threads(void);
int perf_set_filter(int fd, const char *filter);
int perf_set_program(int fd, int program);
int perf_enable(int fd);
int perf_disable(int fd);
int perf_id(int fd, uint64_t *ret);

/* What a call that the kernel itself must refuse with -EINVAL gives. */
int perf_probe_syscall(void);

/* The kernel limits a group's reading to 16 KiB. */
#define GROUP_MEMBERS_MAX 1022

typedef struct GroupReading {
    uint64_t n;
    uint64_t enabled;
    uint64_t running;
    struct {
        uint64_t value;
        uint64_t id;
    } members[GROUP_MEMBERS_MAX];
} GroupReading;

/* -ENODATA if the kernel has put the event into its error state. */
int perf_read(int fd, GroupReading *ret);
