/* SPDX-License-Identifier: MIT */
#include "metrics/formula.h"

#include <math.h>

#include "metrics/shape.h"
#include "unit.h"

static unsigned add(Formula *formula, const char *text) {
    int step = expression_add(&formula->expression, text, NULL, NULL, &(Error){0});

    assert_true(step >= 0);
    return (unsigned)step;
}

static int shape_of(const char *text, double *above, double *below) {
    CLEANUP(formula_done) Formula formula = {0};
    unsigned step = add(&formula, text);

    return expression_shape(&formula.expression, step, above, below);
}

TEST(sums_and_ratios_are_told_from_the_rest) {
    static const struct {
        const char *text;
        int shape;
    } cases[] = {
        {"64 * (a + b) / 1e6", SHAPE_SUM}, {"a / b * b", SHAPE_SUM},
        {"1 - a / b", SHAPE_RATIO},        {"a / (4 * c) + d_ratio(b, c)", SHAPE_RATIO},
        {"a / b * (b / c)", SHAPE_RATIO},  {"a / (a + b) + 0 * c", SHAPE_RATIO},
        {"a + 1", SHAPE_NEITHER},          {"a / b + a / c", SHAPE_NEITHER},
        {"a * b / c", SHAPE_NEITHER},      {"max(a / b, 0)", SHAPE_NEITHER},
        {"2 * a / a", SHAPE_NEITHER},      {"1 / a", SHAPE_NEITHER},
        {"a / (b - b)", SHAPE_NEITHER},
    };
    double above[3], below[3];

    FOREACH(one, cases, ELEMENTSOF(cases))
        assert_int_equal(shape_of(one->text, above, below), one->shape);
}

static void write_random(Buffer *text, unsigned depth) {
    if (depth == 0 || random_below(4) == 0) {
        buffer_putc(text, "abc23"[random_below(5)]);
        return;
    }
    buffer_putc(text, '(');
    write_random(text, depth - 1);
    buffer_printf(text, " %c ", "+-*/"[random_below(4)]);
    write_random(text, depth - 1);
    buffer_putc(text, ')');
}

TEST(weights_give_the_value_of_their_expression) {
    const double inputs[] = {1009, 313, 71};
    unsigned n_shaped = 0;

    for (int run = 0; run < 5000; run++) {
        CLEANUP(formula_done) Formula formula = {0};
        double above[3] = {0}, below[3] = {0}, values[EXPRESSION_STEPS_MAX], top = 0, bottom = 0;
        AUTO_BUFFER Buffer text = {0};

        write_random(&text, 4);
        unsigned step = add(&formula, buffer_text(&text));
        int shape = expression_shape(&formula.expression, step, above, below);
        expression_evaluate(&formula.expression, inputs, values);
        if (shape == SHAPE_NEITHER || isnan(values[step]))
            continue;
        for (size_t i = 0; i < 3; i++) {
            top += above[i] * inputs[i];
            bottom += below[i] * inputs[i];
        }
        assert_true(fabs((shape == SHAPE_SUM ? top : top / bottom) - values[step]) <=
                    1e-9 * (1 + fabs(values[step])));
        n_shaped++;
    }
    assert_true(n_shaped > 500);
}

static void add_output(Formula *formula, OutputKind kind, const char *text) {
    assert_int_equal(
        formula_add_output(
            formula, (Output){kind, strdup("m"), strdup(""), .step = add(formula, text)}, NULL),
        0);
}

TEST(shares_add_up_whatever_is_counted) {
    CLEANUP(formula_done) Formula formula = {0};

    formula.whole = add(&formula, "4 * cycles");
    add_output(&formula, OUTPUT_SHARE, "a / (4 * cycles)");
    add_output(&formula, OUTPUT_SHARE, "(b - a) / (4 * cycles)");
    add_output(&formula, OUTPUT_SHARE, "1 - b / (4 * cycles)");
    add_output(&formula, OUTPUT_PART, "c / (4 * cycles)");
    add_output(&formula, OUTPUT_REST, "0");
    for (int run = 0; run < 5000; run++) {
        double inputs[4], amounts[FORMULA_OUTPUTS_MAX];

        FOREACH(input, inputs, 4)
            *input = (double)(1 + random_below(UINT64_C(1) << random_below(40)));
        assert_int_equal(formula_evaluate(&formula, inputs, amounts), OUTCOME_DONE);
        FOREACH(amount, amounts, formula.n_outputs)
            assert_true(*amount >= 0 && *amount == (double)(uint64_t)*amount);
        assert_true(amounts[0] + amounts[1] + amounts[2] == 4 * inputs[0]);
        assert_true(amounts[3] + amounts[4] == amounts[0]);
    }
}
