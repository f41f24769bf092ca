/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/expression.h"

/* Finds out whether a value is a weighted sum of its inputs, or the ratio of two such sums. Sums
 * add up over time and over machines, so they can be served as counters. Pure. */

typedef enum Shape {
    SHAPE_NEITHER,
    SHAPE_SUM,
    SHAPE_RATIO,
} Shape;

/* Returns the step's Shape, or -ENOMEM. The two arrays have room for a weight for each input. A sum
 * fills the first. */
int expression_shape(const Expression *expression, unsigned step, double *numerator,
                     double *denominator);
