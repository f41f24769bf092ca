/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"

/* Makes a section's plan, by having its PerfDriver resolve each event that is written. These are
 * the perf source's list() and discover(). */

int plan_list(const void *driver, Discovery *discovery, Strings *events);
int plan_discover(const void *driver, Discovery *discovery);
