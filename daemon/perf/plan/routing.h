/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/driver.h"

/* Hands an event to the collector that knows it, whichever section names it. For worker threads. */

int route_event(Planner *planner, const EventSpec *spec);
