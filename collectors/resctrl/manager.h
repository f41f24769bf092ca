/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/monitor.h"

/* The source of a [resctrl] section that has targets; in any other it does nothing.
 *
 * All such sections share one manager of the machine's RMIDs: a thread can be in only one monitor
 * group, so their workloads form one tree. Once a second the manager scans the threads, lets the
 * tree decide, and has a worker make the changes. Its groups go with its last section. */
extern const SourceOps resctrl_source;
