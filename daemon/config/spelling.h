/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

#define SPELLING_MAX 96

/* Suggests a fix for a mistyped word. Start from {.word = WORD}, then offer each valid word. */
typedef struct Spelling {
    const char *word;
    size_t distance;
    char nearest[SPELLING_MAX];
    char hint[SPELLING_MAX + 32];
} Spelling;

void spelling_offer(Spelling *spelling, const char *candidate);

/* Returns "; did you mean 'X'?", stored in the Spelling, or "" if no word was close. */
const char *spelling_hint(Spelling *spelling);
