/* SPDX-License-Identifier: MIT */
#pragma once

#include "targets/workload.h"

/* Processes and threads, from procfs. What reads it is for worker threads. */

/* Adds the processes whose command name matches, their threads, or both, as the scan's `kinds` say.
 * Only lack of memory is an error. */
int find_tasks(TargetScan *scan);

/* NULL if the process numbers in that procfs are those that the kernel takes from us. */
Failure *check_pid_namespace(const char *procfs);
/* Whether the section names some kernel thread in full, or selects it only by the part of its name
 * that procfs adds. */
bool selects_by_long_name(const char *procfs, const SectionConfig *section);
/* Calls the visitor with the name of each process that has several threads. */
int visit_threaded_processes(const char *procfs,
                             void (*visit)(pid_t pid, const char *name, void *userdata),
                             void *userdata);

/* In rising order. Start from {0}. */
typedef struct TaskIds {
    pid_t *items;
    size_t n;
} TaskIds;

/* Replaces the list with the numbered entries of DIRECTORY/SUBDIRECTORY. */
int task_ids_read(TaskIds *ids, const char *directory, const char *subdirectory);
bool task_ids_contain(const TaskIds *ids, pid_t id);
void task_ids_done(TaskIds *ids);

/* Whether the process is still the one that the scan found. */
bool process_is_alive(const Workload *process);
/* What a scan would find for its `cpu_ticks` now; 0 if it has gone. */
uint64_t task_cpu_ticks(const Workload *task);
