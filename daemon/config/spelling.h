/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

#define SPELLING_MAX 96

/* Finds what a mistyped word was meant to be. Start from {.word = WORD} and offer each valid one.
 */
typedef struct Spelling {
    const char *word;
    size_t distance;
    char nearest[SPELLING_MAX];
    char hint[SPELLING_MAX + 32];
} Spelling;

void spelling_offer(Spelling *spelling, const char *candidate);

/* "; did you mean 'X'?", or "" if nothing came near. Points into the Spelling. */
const char *spelling_hint(Spelling *spelling);
