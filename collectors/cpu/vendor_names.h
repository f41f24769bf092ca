/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/cpu/cores.h"

/* Asks libpfm4 about a name, for each kind of core that has none of the plan's events from the
 * first on. Plans a failure if there are no such events afterwards. */
int resolve_vendor_name(Planner *planner, const EventSpec *spec, const char *name,
                        const CorePmus *cores, size_t first, DraftHandler add);
