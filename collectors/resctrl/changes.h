/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/fs.h"

/* All that pmud ever writes to resctrl. For worker threads. */

/* Only one pmud at a time may have groups. A descriptor that says so until it is closed, or
 * -EWOULDBLOCK. */
int claim_ownership(const char *sysfs);
/* For the owner. */
void remove_own_groups(const char *sysfs);
/* The same, if there is no owner. */
void remove_abandoned_groups(const char *sysfs);

/* resctrl's advisory lock, as a descriptor; -EWOULDBLOCK if another program has it. */
int lock_for_changes(const char *sysfs);

/* Moves a thread within its control group: into pmud's group of that serial, or with 0 out of
 * pmud's groups. It leaves alone a thread that has gone, or that another tool has taken meanwhile.
 */
int move_thread(const Config *config, pid_t tid, const char *control, uint64_t serial);
int make_group(const char *sysfs, const char *control, uint64_t serial);
int remove_group(const char *sysfs, const char *control, uint64_t serial);
