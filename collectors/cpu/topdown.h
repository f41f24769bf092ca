/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/cpu/view.h"

/* Plans the slots of a core that has them, down to level 1 or 2. Returns 0 with an error's text,
 * and plans nothing, if the core or its PMU lacks level 1. Otherwise returns 1. */
int plan_topdown(const CoreView *view, unsigned level, Error *error);
