/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/tree.h"
#include "sampler/source.h"

/* The source of a [resctrl] section that has targets, as far as its samples go. A cgroup's value is
 * the sum of the groups of all nodes at and below it. A command name's is the sum of all nodes of
 * that name. */

/* A group's occupancy has only the lines that were loaded since its threads came. */
#define WARM_UP (5 * SECOND)

typedef struct ResctrlSettings {
    usec_t rotate; /* 0: off */
    uint64_t reserve_rmids;
} ResctrlSettings;

typedef struct Monitor {
    Source source;
    Index by_name; /* its targets */
    Metric metrics[N_FEATURES];
    SampleTable values, times, states;
    bool has_values;
    unsigned unassigned; /* the features in which some target lacks a counter */
    Failure *failure;    /* of some target */
    int error;           /* of keeping its series */

    /* The manager keeps these. */
    struct Manager *manager; /* NULL in a section without targets */
    Config *config;          /* under which it last joined */
    EventReports reports;
    bool being_read;
    TAILQ_ENTRY(Monitor) link;
} Monitor;

/* These three are the source's init(), add_target() and remove_target(). */
int monitor_init(Source *source);
int monitor_add_target(void *source, Target *target);
void monitor_remove_target(void *source, Target *target);

/* Releases its series and its reports. */
void monitor_clear(Monitor *monitor);

bool monitor_has_target(const Monitor *monitor, const char *name, bool process);

/* What one visit has read. */
typedef struct Interval {
    usec_t length, end;
    usec_t time_slice; /* 0 without rotation */
    unsigned features; /* that the machine has */
    bool failed;       /* nothing that was read can be trusted */
} Interval;

/* Makes samples of the nodes' fresh readings, in which byte counts are those of the interval. */
void monitor_sample(Monitor *monitor, const Tree *tree, const Interval *machine_wide);
void monitor_show_states(Monitor *monitor, const Tree *tree);

/* As of the last monitor_show_states(). */
RmidState monitored_target_state(const Target *target);

/* The source of a [resctrl] section that has targets; in any other it does nothing.
 *
 * All such sections share one manager of the machine's RMIDs: a thread can be in only one monitor
 * group, so their workloads form one tree. Once a second the manager scans the threads, lets the
 * tree decide, and has a worker make the changes. Its groups go with its last section. */
extern const SourceOps resctrl_source;
