/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/counter.h"

/* Gathers the counters that a section wants opened, fits them into the descriptor budget, forms
 * their groups, and has a worker open them. Start from the first three fields. */

typedef struct Opening {
    Budget *budget;
    Config *config;
    size_t *last_shortfall; /* the section's share of the budget's unmet demand */

    Group **groups;
    size_t n_groups;
    Index batches;
    const CounterOps *ops; /* if some of its counters have them */
    Counter **refused;
    size_t n_refused;
    size_t shortfall; /* descriptors that there is no room for */
    size_t awaited;   /* descriptors that there will be room for, once others are closed */
    Job job;
} Opening;

/* Offers the counters of an event, or of an explicit group of `group_size` events: for each event,
 * a row of its places. Takes the wanted ones, all or none, so that no event is left half open for
 * lack of descriptors. */
void opening_add(Opening *opening, Counter *const *counters, size_t n_places, size_t group_size);

/* Each counter's users hear of the outcome. Frees what the Opening holds. */
void opening_submit(Opening *opening, WorkQueue *queue);
