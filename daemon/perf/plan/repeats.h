/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/driver.h"

/* An event may be in several groups, as in {cycles, instructions}, {cycles, branch-misses}. The
 * first is served. The others are counted too, for the derived values of their groups. Pure. */

/* Gives each later one `is_repeat`, and a name of its own. */
int mark_repeats(const Collector *const *collectors, const SectionConfig *section,
                 EventSpecs *specs);

/* Has each derived value take its inputs from the group that has the most of them. */
int find_own_counts(Discovery *discovery, const EventSpecs *specs);
