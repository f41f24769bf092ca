/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"

/* Splits events into groups that fit the counters. sysfs tells neither how many counters there are
 * nor which events they take, so the kernel is asked to open each group. For worker threads. */

#define NO_BASE SIZE_MAX

typedef struct Fitting {
    size_t first; /* it is for the plan's events from this one on */
    /* The event that each group on its PMU should have room for, or NO_BASE. It is itself in the
     * first. */
    size_t base;
    unsigned reserved; /* core counters to leave free, beside the NMI watchdog's */

    /* What comes of it. The caller frees the array. */
    unsigned *with_base; /* the later groups that have that room */
    size_t n_with_base;
} Fitting;

/* Gives a group number to each event that can be multiplexed, and takes it from the rest. */
int fit_groups(Planner *planner, Fitting *fitting);

/* Whether it has failed, or the kernel refuses it even alone. */
bool kernel_refuses(Planner *planner, const PlannedEvent *event);

/* After plan_tidy(): notes each PMU on which the section's events have to take turns. */
int note_turns(Planner *planner);
