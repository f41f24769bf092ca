/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/calculation.h"
#include "perf/binding.h"

/* What one plan keeps for one target: its series, and the calculations of its formulas. */

typedef struct Ledger {
    const Plan *plan;
    Series **series; /* see target_series_acquire() */
    bool is_of_machine;
    size_t n_calculations;
    Calculation **calculations; /* in the order of the formulas, and within each of their sums */
} Ledger;

/* `target` is NULL for the machine. The plan must outlive it. It is to be freed whatever this
 * returns. */
int ledger_new(const Bindings *list, const Plan *plan, const Target *target, Ledger **ret);
/* Takes NULL. */
void ledger_free(Ledger *ledger);

/* Before metric_owner_tick(). */
void ledger_end_interval(const Ledger *ledger, usec_t time);
void ledger_hide_failed(const Ledger *ledger);

/* Gives each formula with a calculation that is in trouble here a failure, unless it has one.
 * `failures` has a place for each of the plan's formulas. */
void ledger_find_failures(const Ledger *ledger, Failure **failures);
