/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"
#include "targets/workload.h"

/* Adds the cgroups that match, parents first, in the hierarchy that perf_event is bound to. */
int find_cgroups(TargetScan *scan, const char *sysfs, const List *patterns);

/* cgroup and depth; pod_uid and container_id where the path has them. Pure. */
void cgroup_labels(const char *path, Buffer *labels);
/* Cuts a cgroup's name, such as /a/b, to its parent's. False at the root. */
bool cgroup_ascend(char *name);
