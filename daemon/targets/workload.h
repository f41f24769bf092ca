/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "base/worker.h"
#include "config/settings.h"
#include "metrics/labels.h"
#include "targets/cgroup_watch.h"

/* What a section counts for. A target is what its series are labelled with: a cgroup's path, or a
 * command's name. A workload is what the kernel counts for that target just now: the cgroup as long
 * as its directory is the same one, a process, or a thread. */

typedef enum WorkloadKind {
    WORKLOAD_MACHINE, /* whatever runs; no scan finds it, and it has no labels */
    WORKLOAD_CGROUP,
    WORKLOAD_PROCESS,
    WORKLOAD_THREAD,
} WorkloadKind;

#define KIND_BIT(kind) (1U << (kind))

/* One thread at a time holds the references. */
typedef struct Workload {
    unsigned references;

    /* These never change, so a worker may read them. */
    WorkloadKind kind;
    pid_t pid, tid;
    uint64_t identity; /* a cgroup's inode, or a process's start time */
    const char *path;  /* of its directory in the cgroup file system or in procfs */
    const char *name;  /* of its target */
    Label *labels;     /* of its target */
    IndexKey key;      /* a text that is the same in every scan, and never that of a successor */

    /* As of the last scan. */
    size_t n_threads;   /* of a process */
    uint64_t cpu_ticks; /* used so far; 0 in a thread other than the first */

    /* While it is in a target set. The last two are as in a Target. */
    struct Target *target;
    LIST_ENTRY(Workload) link;
    bool stays;
    void *data, *next_data;
} Workload;

/* Copies the description with its texts, and gives it a key. NULL when memory runs out. */
Workload *workload_new(const Workload *description, const Label *labels);
DECLARE_REFERENCES(Workload, workload)

/* The workloads that matched a section at one time. Those of one target are neighbours. Start from
 * `config`, `section` and `kinds`. */
typedef struct TargetScan {
    Config *config;
    const SectionConfig *section;
    unsigned kinds; /* KIND_BITs of what to look for */
    bool only_v2;   /* of the cgroup hierarchies */
    bool for_bpf;   /* the source meets newcomers by itself, under the names that BPF sees */

    Workload **items;
    size_t n;
    Failure *failure; /* if set, nothing is known of what has come or gone */
    List unmatched;   /* each glob that matches nothing, and a note on it */
    CgroupWatches watches;

    /* Of the cgroups found. A scan that starts with an earlier one's digest, and finds the same,
     * has no items and is `unchanged`. */
    uint64_t digest;
    bool unchanged;

    /* For a scan that is a job of its own. */
    Job job;
    usec_t cpu_time;
    struct TargetSet *set;
} TargetScan;

int target_scan_add(TargetScan *scan, const Workload *description, const Label *labels);
int target_scan_note_glob(TargetScan *scan, const char *glob, const char *format, ...) PRINTF(3);

/* Frees what it has found. */
void target_scan_clear(TargetScan *scan);
