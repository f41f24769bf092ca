/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/tree.h"
#include "sampler/collector.h"
#include "sampler/skipped.h"
#include "targets/workload.h"

/* A managed section's targets and their series. A cgroup's value is the sum of the groups of all
 * nodes at and below it; a command name's, of all nodes of that name. */

/* A group's occupancy has only the lines that were loaded since its threads came. */
#define WARM_UP (5 * SECOND)

typedef struct MonitoredTarget MonitoredTarget;

typedef struct Targets {
    Source *source;
    Index by_name;
    TAILQ_HEAD(TargetList, MonitoredTarget) list;
    Skipped skipped;
    bool of_processes;
    bool has_values;
    Failure *failure; /* of some target */
} Targets;

void targets_init(Targets *targets, Source *source);
void targets_done(Targets *targets);

/* Follows the scan, as far as max_targets allows. Without memory, the next one tries again. */
void targets_update(Targets *targets, const TargetScan *scan, usec_t now);
bool targets_contain(const Targets *targets, const char *name, bool process);

typedef struct Interval {
    usec_t length, end;
    usec_t turn;       /* 0 without rotation */
    unsigned features; /* that the machine has */
    bool failed;       /* nothing that was read can be trusted */
} Interval;

/* Takes in the nodes' fresh readings, in which byte counts are those of the interval. */
void targets_account(Targets *targets, const Tree *tree, const Interval *interval);
void targets_show_states(Targets *targets, const Tree *tree);

/* Calls the visitor for each target that has no threads. */
void targets_visit_unused(const Targets *targets,
                          void (*visit)(const char *name, bool process, void *userdata),
                          void *userdata);
