/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/expression.h"
#include "metrics/labels.h"

/* Turns the counts of one interval into amounts that counters can add up. Pure. */

#define FORMULA_OUTPUTS_MAX 16
#define NO_INPUT UINT_MAX

typedef enum OutputKind {
    OUTPUT_GAUGE, /* the step's value */
    OUTPUT_SUM,   /* a weighted sum of the inputs */
    OUTPUT_SHARE, /* the step's value is its share of the whole */
    OUTPUT_PART,  /* likewise, but it is a part of its parent */
    OUTPUT_REST,  /* the output before it is a part, and this is the rest of their parent */
} OutputKind;

typedef struct Output {
    OutputKind kind;
    char *metric, *help; /* see Metric */
    bool has_namesake;
    Label *labels; /* may be NULL */
    unsigned step;
    unsigned parent; /* an earlier output */
    double *weights; /* one for each input */
    double scale;    /* what one of its amount stands for */
} Output;

/* Start from {0}. */
typedef struct Formula {
    Expression expression;
    Output outputs[FORMULA_OUTPUTS_MAX];
    size_t n_outputs;
    bool has_shares;
    unsigned whole; /* the step that the shares are of */

    /* Some hypervisors let events open, and count nothing. So if the step `cycles` has much, the
     * step `witness` must not be 0. */
    bool has_witness;
    unsigned cycles, witness;

    /* Events that took turns on the counters saw different stretches of the work. Each turn then
     * counts the base too, in an input after the expression's, and is scaled to the same base. */
    unsigned base;
    size_t n_bases;
    unsigned *bases; /* for each of the expression's inputs, its turn's base or NO_INPUT; or NULL */
} Formula;

void formula_done(Formula *formula);

static inline size_t formula_n_inputs(const Formula *formula) {
    return formula->expression.inputs.n + formula->n_bases;
}

/* The number of the input of this name, or NO_INPUT. */
unsigned formula_find_input(const Formula *formula, const char *name);

/* Takes the metric and the help, which may be NULL for lack of memory. Copies the labels. */
int formula_add_output(Formula *formula, Output output, const Label *labels);

/* Adds the step as the gauge METRIC, and as counters if it is a sum or a ratio of two. */
int formula_add_value(Formula *formula, unsigned step, const char *metric, const char *help);

typedef enum Outcome {
    OUTCOME_DONE,
    OUTCOME_IDLE,       /* there is no whole to have a share of, so all amounts are 0 */
    OUTCOME_TOO_EARLY,  /* the shares do not follow from these counts yet */
    OUTCOME_NO_WITNESS, /* see Formula */
} Outcome;

/* Fills in a value for each output: a gauge's, or a counter's amount, which is never negative.
 * Shares are whole numbers that add up to the whole, and so do parts to their parent. */
Outcome formula_evaluate(const Formula *formula, const double *inputs, double *outputs);
