/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "metrics/labels.h"
#include "targets/glob.h"

/* Which names are a section's targets, and what their labels are. A name is a cgroup's path, such
 * as /a/b, or a command's. Pure. */

/* The kernel cuts a command's name to this length. */
#define COMMAND_MAX 15

/* Matches a cgroup against one glob as it is written. */
PathMatch cgroup_glob_match(const char *glob, const char *name);
bool command_glob_match(const char *glob, const char *name);

bool section_excludes(const SectionConfig *section, const char *name);
/* Whether some glob matches it, and it is not excluded. */
bool section_selects(const SectionConfig *section, const char *name);

/* The first label has the name. `thread` is 0 unless each has its own series. For the caller to
 * free; NULL when memory runs out. */
Label *target_labels(const SectionConfig *section, const char *name, pid_t thread);

/* A cgroup's own labels: cgroup and depth, and pod_uid and container_id where the path has them. */
Label *cgroup_labels(const char *path);
