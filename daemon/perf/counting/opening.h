/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/counter.h"

/* Gathers the counters that a section wants opened, fits them into the descriptor budget, forms
 * their groups, and has a worker open them. Start from its budget, config and last_shortfall. */

typedef struct Batch Batch;

typedef struct Opening {
    Budget *budget;
    Config *config;
    Group **groups;
    size_t n_groups;
    Index batches;
    bool pins; /* some of the events need a slot */
    Counter **refused;
    size_t n_refused;
    size_t shortfall;       /* descriptors that there is no room for */
    size_t *last_shortfall; /* the section's share of the budget's unmet demand */
    size_t awaited;         /* descriptors that there will be room for, once others are closed */
} Opening;

/* The counters of an event, or of an explicit group: a row of places for each member. */
typedef struct LeaseGrid {
    const Lease *first;
    size_t stride; /* in bytes, from one lease to the next */
    size_t n_members, n_places;
} LeaseGrid;

/* Takes the wanted ones, all or none, so that no event is left half open for lack of descriptors.
 */
void opening_add(Opening *opening, const LeaseGrid *grid, bool explicit_group);

/* Each counter's users hear of the outcome. Frees what the Opening holds. */
void opening_submit(Opening *opening, WorkQueue *queue);
