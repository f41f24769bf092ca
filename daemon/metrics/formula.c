/* SPDX-License-Identifier: MIT */
#include "metrics/formula.h"

#include <math.h>

#include "metrics/shape.h"

/* No processor runs for so many cycles without retiring an operation. */
#define MUCH_WORK 1e6
#define AMOUNT_MAX 0x1p62
/* How much finer than its largest weight a sum is counted, at most. */
#define FINEST_SCALE 0x1p-20

static void output_done(Output *output) {
    free(output->metric);
    free(output->help);
    free(output->labels);
    free(output->weights);
}

void formula_done(Formula *formula) {
    FOREACH(output, formula->outputs, formula->n_outputs)
        output_done(output);
    expression_done(&formula->expression);
    free(formula->bases);
    *formula = (Formula){0};
}

unsigned formula_find_input(const Formula *formula, const char *name) {
    for (unsigned i = 0; i < formula->expression.inputs.n; i++)
        if (streq(formula->expression.inputs.items[i], name))
            return i;
    return NO_INPUT;
}

int formula_add_output(Formula *formula, Output output, const Label *labels) {
    assert(formula->n_outputs < FORMULA_OUTPUTS_MAX);
    output.labels = labels_copy(labels);
    formula->outputs[formula->n_outputs++] = output;
    formula->has_shares |= output.kind == OUTPUT_SHARE;
    return output.metric && output.help && output.labels ? 0 : -ENOMEM;
}

/* One count of the lightest input is one of the amount, so a plain sum stays a whole number. */
static double scale_for(const Formula *formula, const double *weights) {
    unsigned duration = formula_find_input(formula, DURATION_INPUT);
    double least = INFINITY, most = 0;

    for (unsigned i = 0; i < formula->expression.inputs.n; i++) {
        double weight = fabs(weights[i]) * (i == duration ? 1e-9 : 1);

        if (weight > 0)
            least = MIN(least, weight);
        most = MAX(most, weight);
    }
    return MAX(least, most * FINEST_SCALE);
}

static int add_sum(Formula *formula, const char *metric, const char *suffix, const char *help,
                   const double *weights) {
    size_t size = formula->expression.inputs.n * sizeof(double);
    double *copy = malloc(size);

    if (!copy)
        return -ENOMEM;
    return formula_add_output(formula,
                              (Output){OUTPUT_SUM, format_text("%s%s", metric, suffix),
                                       strdup(help), .has_namesake = streq(suffix, "_total"),
                                       .weights = memcpy(copy, weights, size),
                                       .scale = scale_for(formula, weights)},
                              NULL);
}

int formula_add_value(Formula *formula, unsigned step, const char *metric, const char *help) {
    double numerator[EXPRESSION_NAMES_MAX], denominator[EXPRESSION_NAMES_MAX];
    int shape = expression_shape(&formula->expression, step, numerator, denominator);

    int r = shape < 0
                ? shape
                : formula_add_output(
                      formula, (Output){OUTPUT_GAUGE, strdup(metric), strdup(help), .step = step},
                      NULL);
    if (r >= 0 && shape == SHAPE_SUM)
        r = add_sum(formula, metric, "_total", help, numerator);
    if (r >= 0 && shape == SHAPE_RATIO)
        r = add_sum(formula, metric, "_numerator", help, numerator);
    if (r >= 0 && shape == SHAPE_RATIO)
        r = add_sum(formula, metric, "_denominator", help, denominator);
    return r;
}

static double clamp(double value, double most) {
    return value > 0 ? MIN(value, most) : 0;
}

static double whole_number(double value) {
    return (double)(uint64_t)(clamp(value, AMOUNT_MAX) + 0.5);
}

static bool is_of_whole(const Output *output) {
    return output->kind == OUTPUT_SHARE || output->kind == OUTPUT_PART;
}

/* Noise and hardware errata put shares outside 0 to 1, and keep them from adding up to 1. */
static Outcome divide_whole(const Formula *formula, const double *values, double *amounts) {
    double whole = whole_number(values[formula->whole]), sum = 0, so_far = 0, given = 0;

    FOREACH(output, formula->outputs, formula->n_outputs) {
        if (is_of_whole(output) && isnan(values[output->step]))
            return OUTCOME_TOO_EARLY;
        if (output->kind == OUTPUT_SHARE)
            sum += clamp(values[output->step], 1);
    }
    if (sum == 0 || whole == 0)
        return OUTCOME_TOO_EARLY;

    for (size_t i = 0; i < formula->n_outputs; i++) {
        const Output *output = &formula->outputs[i];
        double of_parent = clamp(values[formula->outputs[output->parent].step], 1);

        if (output->kind == OUTPUT_SHARE) {
            so_far += clamp(values[output->step], 1);
            amounts[i] = whole_number(whole * (so_far / sum)) - given;
            given += amounts[i];
        } else if (output->kind == OUTPUT_PART && of_parent > 0)
            amounts[i] = whole_number(amounts[output->parent] *
                                      (clamp(values[output->step], of_parent) / of_parent));
        else if (output->kind == OUTPUT_REST)
            amounts[i] = amounts[output->parent] - amounts[i - 1];
    }
    return OUTCOME_DONE;
}

static double weighted_sum(const Output *output, const double *inputs, size_t n) {
    double sum = 0;

    for (size_t i = 0; i < n; i++)
        sum += output->weights[i] / output->scale * inputs[i];
    return clamp(sum, AMOUNT_MAX);
}

Outcome formula_evaluate(const Formula *formula, const double *inputs, double *outputs) {
    double scaled[EXPRESSION_NAMES_MAX], values[EXPRESSION_STEPS_MAX];
    size_t n = formula->expression.inputs.n;

    for (size_t i = 0; i < n; i++) {
        unsigned base = formula->bases ? formula->bases[i] : NO_INPUT;

        scaled[i] = inputs[i];
        if (base != NO_INPUT)
            scaled[i] *= inputs[base] > 0 ? inputs[formula->base] / inputs[base] : NAN;
    }
    expression_evaluate(&formula->expression, scaled, values);

    for (size_t i = 0; i < formula->n_outputs; i++) {
        const Output *output = &formula->outputs[i];

        outputs[i] = output->kind == OUTPUT_GAUGE ? values[output->step]
                     : output->kind == OUTPUT_SUM ? weighted_sum(output, scaled, n)
                                                  : 0;
    }
    if (!formula->has_shares)
        return OUTCOME_DONE;
    if (formula->has_witness && values[formula->cycles] > 0 &&
        (inputs[formula->base] == 0 || values[formula->witness] == 0))
        return values[formula->cycles] < MUCH_WORK ? OUTCOME_TOO_EARLY : OUTCOME_NO_WITNESS;
    if (inputs[formula->base] == 0)
        return OUTCOME_IDLE;
    return divide_whole(formula, values, outputs);
}
