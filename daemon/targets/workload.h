/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "base/failure.h"
#include "config/settings.h"

/* What a section counts for. A *target* is what a series is labelled with: a cgroup's path, or a
 * command's name. The *workloads* that feed it come and go: a cgroup as long as its directory is
 * the same one, a process, a thread. */

typedef enum WorkloadKind {
    WORKLOAD_MACHINE, /* whatever runs; it has no labels */
    WORKLOAD_CGROUP,
    WORKLOAD_PROCESS,
    WORKLOAD_THREAD,
} WorkloadKind;

#define KIND_BIT(kind) (1U << (kind))

/* How long the series of a command's name outlive its last process. */
#define LINGER_TIME (10 * MINUTE)

/* Unchanging; one thread at a time holds the references. */
typedef struct Workload {
    unsigned references;
    WorkloadKind kind;
    pid_t pid, tid;
    uint64_t identity;  /* a cgroup's inode, or a process's start time */
    size_t n_threads;   /* of a process */
    uint64_t cpu_ticks; /* used so far; 0 in a thread other than the first */
    const char *path;   /* of its directory in the cgroup file system or in procfs */
    const char *name;   /* of the target */
    const char *labels;
    const char *key; /* the same in every scan, and never that of a successor */
} Workload;

Workload *workload_ref(Workload *workload);
/* Takes NULL. */
void workload_unref(Workload *workload);

/* The workloads that matched at one time. Start from {0}. */
typedef struct TargetScan {
    Workload **items;
    size_t n;
    Failure *failure; /* if set, nothing is known of what has come or gone */
    /* Of cgroups; else 0. A scan that starts from an earlier one's, and finds the same, has no
     * items and is `unchanged`. */
    uint64_t digest;
    bool unchanged;
} TargetScan;

/* For a worker thread. `kinds` are KIND_BITs. Only lack of memory is an error. */
int target_scan_take(TargetScan *scan, const Config *config, const SectionConfig *section,
                     unsigned kinds);
/* Adds a copy, and gives it a key. */
int target_scan_add(TargetScan *scan, Workload workload);
void target_scan_done(TargetScan *scan);
