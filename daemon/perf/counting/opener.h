/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/diagnose.h"
#include "perf/counting/group.h"

/* Opens a group's descriptors and enables it, on a worker thread. What fails is left in the group's
 * status, or in a member's failure. */
void open_group(Group *group, Facts *facts, const char *procfs);
