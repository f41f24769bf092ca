/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"

/* The two steps of plan_tidy() that turn the events' group numbers into groups. */

/* Leaves each group of followers one leader, and makes neighbours of each group's members. It
 * leaves gaps among the events. */
void settle_roles(Plan *plan);

/* Puts each leader first, and gives the members their keys; or fails them all. */
int form_groups(Plan *plan);
