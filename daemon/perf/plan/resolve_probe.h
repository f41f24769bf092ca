/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/driver.h"

/* Kernel and user probes, as events. For worker threads. */

/* Passes a draft for each site of a FORM_PROBE event to `add`, or plans its failure. */
int resolve_probe(Planner *planner, const EventSpec *spec, DraftHandler add);

/* Adds a file's probes or functions, if the discovery's pattern starts with usdt:PATH: or
 * uprobe:PATH:. */
int list_probes(Discovery *discovery, Strings *events);
