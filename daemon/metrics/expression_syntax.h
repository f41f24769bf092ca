/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/expression.h"

/* An expression as it is written, before anybody has said what its names mean. */

/* Start from {0}. */
typedef struct Syntax {
    Step *steps;
    size_t n_steps;
    Strings names; /* one for each STEP_INPUT */
} Syntax;

/* Returns the step that is the whole text. Call syntax_done() whatever it returns. */
int syntax_parse(const char *text, Syntax *syntax, Error *error);
void syntax_done(Syntax *syntax);

#define TOO_MANY_STEPS "an expression may have %d operands and operators at most"

/* Appends the step, and returns its number. */
int steps_add(Step **steps, size_t *n, Step step, Error *error);
