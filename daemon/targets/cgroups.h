/* SPDX-License-Identifier: MIT */
#pragma once

#include "targets/workload.h"

/* Adds the cgroups that match, parents first, in the hierarchy that perf_event is bound to. For a
 * worker thread. Only lack of memory is an error. */
int find_cgroups(TargetScan *scan);

/* A cgroup's labels: cgroup and depth, and pod_uid and container_id where the path has them. For
 * the caller to free; NULL when memory runs out. */
Label *cgroup_labels(const char *path);

/* Cuts a cgroup's name, such as /a/b, to its parent's. False at the root. */
bool cgroup_ascend(char *name);
