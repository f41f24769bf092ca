/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"
#include "config/settings.h"

/* The keys that choose and label a section's targets. */

#define TARGET_KEYS "cgroups", "processes", "exclude", "label", "max_targets", "linger"

/* Refuses what does not go together, and compiles the labels' expressions. */
int section_finish_targets(SectionConfig *section, Error *error);

/* Adds a warning for each glob that is written as another program would take it. */
int section_glob_warnings(const SectionConfig *section, Strings *warnings);
