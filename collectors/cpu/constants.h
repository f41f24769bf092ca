/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/cpu/cores.h"
#include "metrics/expression.h"

/* The constants of the machine that a formula may ask for, other than those about an event: perf's,
 * and #in_guest. `pmu` is that of the formula's kind of core, or NULL. For worker threads. */
int machine_constant(Planner *planner, const Pmu *pmu, const char *name, Meaning *ret,
                     Error *error);

/* Whether it is a number of the whole machine, so that a formula with it is wrong for a part. */
bool is_machine_wide(const char *name);

/* For a call such as has_event(NAME), that NAME for the caller to free; else NULL. */
int argument_of(const char *call, const char *function, char **ret);
