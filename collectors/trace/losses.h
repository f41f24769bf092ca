/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/recipe.h"

/* What one metric has not counted, or not where it belongs: pmud_trace_missed_total and
 * pmud_event_unattributed_total, and a note and a line in the log for the first of each kind. */

/* Those that pmud finds by itself follow those of the programs. */
enum {
    MISS_NO_NAME = N_KERNEL_MISSES,
    MISS_MAX_KEYS,
    N_MISSES,
};

typedef struct Losses {
    Source *source;
    const char *event;
    Series *missed[N_MISSES], *unattributed;
    unsigned logged; /* a bit for each */

    /* What has been taken from the tracer in use. */
    struct TakenLosses {
        uint64_t missed[N_KERNEL_MISSES], unattributed, skipped, forgotten;
        uint64_t gone_at_count; /* spans that had left the map when it was last counted at rest */
        usec_t next_count;
    } taken;
} Losses;

/* Start from `source` and `event`. For a new tracer: serves those that the recipe can have. */
int losses_start(Losses *losses, const Recipe *recipe);
void losses_done(Losses *losses);

void losses_add(Losses *losses, unsigned reason, uint64_t n);
/* Adds what the programs have noted since the last call. */
void losses_take(Losses *losses, const Tracer *tracer);
/* Adds the open spans that the successor has come too late to see. */
void losses_hand_over(Losses *losses, const Tracer *old, const Tracer *successor);
