/* SPDX-License-Identifier: MIT */
#include "metrics/expression.h"

#include <errno.h>
#include <math.h>

#include "base/buffer.h"
#include "unit.h"

static double value_of(const char *text, const double *inputs) {
    CLEANUP(expression_done) Expression expression = {0};

    assert_int_equal(expression_parse(text, &expression, &(Error){0}), 0);
    return expression_value(&expression, inputs);
}

TEST(expressions_follow_the_usual_rules) {
    assert_true(value_of("2 + 3 * 4 - 10 / 5 / 2 - -1", NULL) == 14);
    assert_true(value_of("100*(cache-misses - a:u)/a:u+.5e1", (double[]){6, 2}) == 205);
    assert_true(isnan(value_of("1 / (1 / a)", (double[]){0})));
    assert_true(isnan(value_of("0 * a", (double[]){NAN})));
    assert_true(isnan(value_of("1e300 * 1e300", NULL)));
}

TEST(broken_expressions_are_refused) {
    static const char *const texts[] = {"",      "a +",    "(a", "a)",   "a b",
                                        "1e999", "a ** b", "2a", "a % b"};

    FOREACH(text, texts, ELEMENTSOF(texts)) {
        CLEANUP(expression_done) Expression expression = {0};

        assert_int_equal(expression_parse(*text, &expression, &(Error){0}), -EINVAL);
    }
}

/* Writes a random expression, and works out its value on the way. */
static double random_expression(Buffer *text, unsigned depth) {
    if (depth == 0 || random_below(4) == 0) {
        unsigned number = 1 + (unsigned)random_below(9);

        buffer_printf(text, "%u", number);
        return number;
    }

    char operation = "+-*/"[random_below(4)];
    buffer_putc(text, '(');
    double a = random_expression(text, depth - 1);
    buffer_putc(text, operation);
    double b = random_expression(text, depth - 1);
    buffer_putc(text, ')');
    return operation == '+'   ? a + b
           : operation == '-' ? a - b
           : operation == '*' ? a * b
           : b == 0           ? NAN
                              : a / b;
}

TEST(random_expressions_have_their_value) {
    for (int run = 0; run < 2000; run++) {
        AUTO_BUFFER Buffer text = {0};
        double expected = random_expression(&text, 6), value = value_of(buffer_text(&text), NULL);

        assert_true(isnan(expected) ? isnan(value) : value == expected);
    }
}

TEST(the_deepest_expression_fits_the_stack) {
    AUTO_BUFFER Buffer text = {0};

    for (int i = 0; i < EXPRESSION_DEPTH_MAX; i++)
        buffer_puts(&text, "1+1*(");
    buffer_puts(&text, "1+1*1");
    for (int i = 0; i < EXPRESSION_DEPTH_MAX; i++)
        buffer_putc(&text, ')');
    assert_true(value_of(buffer_text(&text), NULL) == EXPRESSION_DEPTH_MAX + 2);
}
