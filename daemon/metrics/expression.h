/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* Arithmetic over named inputs: + - * /, parentheses and numbers. Does no I/O. */

#define EXPRESSION_DEPTH_MAX 32
#define EXPRESSION_STEPS_MAX 256

typedef struct Step {
    char operation; /* one of +-*, / and ~ (negation); 'n' for a number, 'i' for an input */
    size_t input;
    double number;
} Step;

/* Start from {0}. */
typedef struct Expression {
    Step *steps; /* in reverse Polish order */
    size_t n_steps;
    Strings inputs;
} Expression;

/* A dash inside a name belongs to the name. Call expression_done() whatever it returns. */
int expression_parse(const char *text, Expression *expression, Error *error);
/* `inputs` holds one value for each of the expression's inputs, in their order. Returns NaN if an
 * input is NaN, after a division by zero, or on overflow. */
double expression_value(const Expression *expression, const double *inputs);
void expression_done(Expression *expression);
