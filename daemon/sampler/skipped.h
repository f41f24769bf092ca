/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/section.h"

/* The targets that a section leaves out: pmud_targets_skipped, and one line in the log. */

typedef struct Skipped {
    Input metric;
    bool logged;
} Skipped;

/* `remedy` says what would make room. A section without targets has no series. */
void skipped_report(Skipped *skipped, const Section *section, size_t n, const char *example,
                    const char *remedy);
void skipped_done(Skipped *skipped);
