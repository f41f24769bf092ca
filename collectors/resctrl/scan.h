/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/fs.h"
#include "targets/workload.h"

/* Finds the threads of all managed sections' targets, and the groups that they are in now. For a
 * worker thread. */

/* Its texts and its group belong to the scan. */
typedef struct ScannedThread {
    pid_t tid;
    const char *cgroup;        /* the deepest that matched; or NULL */
    const char *process;       /* if its name matched; or NULL */
    const ResctrlGroup *group; /* its monitor group, else its control group; NULL for the root */
} ScannedThread;

/* Start from the first three fields; the rest is filled in. */
typedef struct Scan {
    const Config *config;
    Workload **workloads; /* it has a reference to each */
    size_t n_workloads;

    Failure *failure;
    unsigned features;
    size_t n_rmids; /* that other tools' groups leave */
    ResctrlGroups groups;
    ScannedThread *threads; /* those of targets, and those in pmud's groups */
    size_t n_threads;
} Scan;

void scan_run(Scan *scan);
void scan_done(Scan *scan);
