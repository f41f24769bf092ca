/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/cpuset.h"

/* The paths of cgroups by their IDs, which are all that BPF knows of them. */

typedef void (*CgroupHandler)(uint64_t id, const char *path, void *userdata);

/* The kernel's records of the cgroups that are made on one CPU. They name even those that are gone
 * by the time that they are read. It takes no descriptor. Start from {0}. */
typedef struct CgroupRing {
    struct perf_event_mmap_page *page;
    size_t size;
} CgroupRing;

/* For a worker. The ring is smaller on a machine with many CPUs. */
int cgroup_ring_open(CgroupRing *ring, int cpu, size_t n_cpus);
void cgroup_ring_read(const CgroupRing *ring, CgroupHandler handler, void *userdata);
void cgroup_ring_close(CgroupRing *ring);

/* For a worker. Calls the handler for each cgroup that exists. */
int visit_all_cgroups(const char *sysfs, CgroupHandler handler, void *userdata);
