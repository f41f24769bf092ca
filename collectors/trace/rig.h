/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/recipe.h"
#include "perf/counting/budget.h"

/* A recipe in the kernel: its tracer, and a program on each hook. A worker sets it up and takes it
 * down. */

typedef struct Attachment {
    uint64_t identity; /* of its hook */
    int program, event;
    bool is_flush;    /* it is attached to nothing */
    bool tells_skips; /* the kernel's count is the only one there is */
    uint64_t skipped;
} Attachment;

typedef struct Rig {
    Source *source;
    Recipe *recipe; /* the latest that it has been given */
    Config *config;
    Budget *budget;
    size_t descriptors; /* its share of that */
    bool starts_muted;
    bool is_busy;

    /* While it is busy, these are the worker's. A tracer stays until the rig is freed. */
    Tracer *tracer;
    Failure *failure; /* if set, nothing is attached */
    Attachment *attachments;
    size_t n_attachments;
    int processes;

    Job setup, teardown;
} Rig;

/* `processes` is the map of ChargePrograms, or -1. */
int rig_new(Source *source, Budget *budget, int processes, Rig **ret);

/* Brings its hooks in line with a recipe, whose digest must be that of any earlier one. Those that
 * stay are not interrupted. The source gets an update when it is no longer busy. */
void rig_set_up(Rig *rig, Recipe *recipe);

/* Takes NULL. */
void rig_free(Rig *rig);

/* On each CPU in turn, mutes the one and has the other count. Neither may be making its tracer. */
void rig_hand_over(const Rig *old, const Rig *successor);

/* These do nothing while it is busy. */

/* Has each CPU hand in the wait of the task that is running there, but those that are to be left
 * alone. */
void rig_flush(const Rig *rig, const CpuSet *quiet);
/* The hits that the kernel says it has skipped since the last call. */
uint64_t rig_take_skipped(Rig *rig);
