/* SPDX-License-Identifier: MIT */
#include "metrics/shape.h"

#include <math.h>

/* Each sum has a weight for every input, and then a constant. */
typedef struct Fraction {
    double *above, *below; /* NULL if the value is no fraction of two sums */
} Fraction;

static bool is_constant(const double *sum, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (sum[i] != 0)
            return false;
    return true;
}

/* The k for which a is k times b; NaN if there is none. */
static double factor_between(const double *a, const double *b, size_t n) {
    double factor = NAN;

    for (size_t i = 0; i <= n && isnan(factor); i++)
        if (b[i] != 0)
            factor = a[i] / b[i];
    for (size_t i = 0; i <= n; i++)
        if (!(fabs(a[i] - factor * b[i]) <= fabs(a[i]) * 1e-12))
            return NAN;
    return factor;
}

static void set_scaled(double *sum, const double *other, double factor, size_t n) {
    for (size_t i = 0; i <= n; i++)
        sum[i] = other[i] * factor;
}

static void set_constant(Fraction out, double value, size_t n) {
    for (size_t i = 0; i < n; i++)
        out.above[i] = out.below[i] = 0;
    out.above[n] = value;
    out.below[n] = 1;
}

/* out = a + sign * b, over a's denominator or b's. */
static bool add(Fraction out, Fraction a, Fraction b, double sign, size_t n) {
    double constant_a = factor_between(a.above, a.below, n),
           constant_b = factor_between(b.above, b.below, n),
           common = factor_between(a.below, b.below, n);

    if (isnan(constant_a) && isnan(constant_b) && isnan(common))
        return false;
    set_scaled(out.below, isnan(constant_a) ? a.below : b.below, 1, n);
    for (size_t i = 0; i <= n; i++)
        if (!isnan(constant_a))
            out.above[i] = constant_a * b.below[i] + sign * b.above[i];
        else
            out.above[i] = a.above[i] + sign * (isnan(constant_b) ? common * b.above[i]
                                                                  : constant_b * a.below[i]);
    return true;
}

/* A product of two sums is one only if either is a constant. */
static bool multiply_sums(double *out, const double *a, const double *b, size_t n) {
    if (!is_constant(a, n) && !is_constant(b, n))
        return false;
    set_scaled(out, is_constant(a, n) ? b : a, is_constant(a, n) ? a[n] : b[n], n);
    return true;
}

/* Succeeds if a's numerator cancels b's denominator. */
static bool cancel(Fraction out, Fraction a, Fraction b, size_t n) {
    double factor = factor_between(a.above, b.below, n);

    if (isnan(factor))
        return false;
    set_scaled(out.above, b.above, factor, n);
    set_scaled(out.below, a.below, 1, n);
    return true;
}

static bool multiply(Fraction out, Fraction a, Fraction b, size_t n) {
    return cancel(out, a, b, n) || cancel(out, b, a, n) ||
           (multiply_sums(out.above, a.above, b.above, n) &&
            multiply_sums(out.below, a.below, b.below, n));
}

static bool work_out(Fraction out, const Step *step, const Fraction *earlier, size_t n) {
    if (step->operation == STEP_NUMBER || step->operation == STEP_INPUT) {
        set_constant(out, step->number, n);
        if (step->operation == STEP_INPUT)
            out.above[step->operands[0]] = 1;
        return !isnan(step->number);
    }

    Fraction a = earlier[step->operands[0]], b = earlier[step->operands[1]];
    if (!a.above || !b.above)
        return false;
    switch (step->operation) {
    case '+':
    case '-':
        return add(out, a, b, step->operation == '+' ? 1 : -1, n);
    case '*':
        return multiply(out, a, b, n);
    case '/':
    case STEP_RATIO:
        return multiply(out, a, (Fraction){b.below, b.above}, n);
    default:
        return false;
    }
}

/* Only a sum with some positive weight can grow. */
static bool is_countable(const double *sum, size_t n) {
    bool grows = false;

    for (size_t i = 0; i < n; i++) {
        if (!isfinite(sum[i]))
            return false;
        grows |= sum[i] > 0;
    }
    return grows && sum[n] == 0;
}

static Shape classify(Fraction value, size_t n) {
    if (!value.above || !isnan(factor_between(value.above, value.below, n)))
        return SHAPE_NEITHER;
    if (!is_constant(value.below, n))
        return is_countable(value.above, n) && is_countable(value.below, n) ? SHAPE_RATIO
                                                                            : SHAPE_NEITHER;
    set_scaled(value.above, value.above, 1 / value.below[n], n);
    return is_countable(value.above, n) ? SHAPE_SUM : SHAPE_NEITHER;
}

int expression_shape(const Expression *expression, unsigned step, double *numerator,
                     double *denominator) {
    size_t n = expression->inputs.n;
    AUTO_FREE Fraction *fractions = calloc(step + 1, sizeof(Fraction));
    AUTO_FREE double *weights = calloc((size_t)(step + 1) * 2 * (n + 1), sizeof(double));

    if (!fractions || !weights)
        return -ENOMEM;
    for (size_t i = 0; i <= step; i++) {
        Fraction out = {weights + 2 * i * (n + 1), weights + (2 * i + 1) * (n + 1)};

        if (work_out(out, &expression->steps[i], fractions, n))
            fractions[i] = out;
    }

    Shape shape = classify(fractions[step], n);
    if (shape != SHAPE_NEITHER && fractions[step].above) {
        memcpy(numerator, fractions[step].above, n * sizeof(double));
        memcpy(denominator, fractions[step].below, n * sizeof(double));
    }
    return (int)shape;
}
