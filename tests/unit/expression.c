/* SPDX-License-Identifier: MIT */
#include "metrics/expression.h"

#include <errno.h>
#include <math.h>

#include "base/buffer.h"
#include "unit.h"

static double value_of(const char *text, const double *inputs) {
    CLEANUP(expression_done) Expression expression = {0};

    double values[EXPRESSION_STEPS_MAX];
    int step = expression_add(&expression, text, NULL, NULL, &(Error){0});

    assert_true(step >= 0);
    expression_evaluate(&expression, inputs, values);
    return values[step];
}

TEST(expressions_follow_the_usual_rules) {
    assert_true(value_of("2 + 3 * 4 - 10 / 5 / 2 - -1", NULL) == 14);
    assert_true(value_of("100*(cache-misses - a:u)/a:u+.5e1", (double[]){6, 2}) == 205);
    assert_true(isnan(value_of("1 / (1 / a)", (double[]){0})));
    assert_true(isnan(value_of("0 * a", (double[]){NAN})));
    assert_true(isnan(value_of("1e300 * 1e300", NULL)));
}

TEST(perfs_operators_and_functions_work) {
    assert_true(value_of("1 | 1 ^ 1", NULL) == 1 && value_of("1 ^ 1 & 0", NULL) == 1);
    assert_true(value_of("1 & 2 > 3 - 2", NULL) == 1 && value_of("7.9 % 3", NULL) == 1);
    assert_true(value_of("1 if a < 0 else 2 if a < 9 else 3", (double[]){5}) == 2);
    assert_true(value_of("min(a, 2) + max(a, 2) * 10 + d_ratio(a, a - 5)", (double[]){5}) == 52);
    assert_true(value_of("1 / a if a > 0 else 7", (double[]){0}) == 7);
    assert_true(value_of("max / min", (double[]){6, 2}) == 3);
    assert_true(isnan(value_of("max(a, 0)", (double[]){NAN})));
    assert_true(isnan(value_of("1 if a else 2", (double[]){NAN})));
    assert_true(isnan(value_of("3 % a", (double[]){0.5})) && isnan(value_of("NaN", NULL)));
}

/* lN is twice the level below it, so it would have 2^N operands if it were written out. */
static int look_up(void *userdata, const char *name, Meaning *ret, Error *error) {
    static char texts[50][32];
    long level = name[0] == 'l' ? strtol(name + 1, NULL, 10) : 0;

    if (level > 0) {
        (void)snprintf(texts[level], sizeof(texts[level]), "l%ld + l%ld", level - 1, level - 1);
        ret->text = texts[level];
    } else if (streq(name, "circle"))
        ret->text = "1 + circle";
    ret->is_number = is_machine_constant(name);
    return 0;
}

TEST(names_are_looked_up_once_and_only_where_they_matter) {
    CLEANUP(expression_done) Expression expression = {0};
    double values[EXPRESSION_STEPS_MAX];
    int step = expression_add(&expression,
                              "circle if #smt_on | has_event(x) else l40 + cpu@a\\-b\\,c\\=1@k",
                              look_up, NULL, &(Error){0});

    assert_int_equal(expression.inputs.n, 2);
    assert_string_equal(expression.inputs.items[1], "cpu/a-b,c=1/k");
    expression_evaluate(&expression, (double[]){1, 3}, values);
    assert_true(values[step] == 0x1p40 + 3);
    assert_int_equal(expression_add(&expression, "circle", look_up, NULL, &(Error){0}), -EINVAL);
}

TEST(broken_expressions_are_refused) {
    static const char *const texts[] = {
        "",   "a +",    "(a",     "a)",     "a b",     "1e999",           "a ** b",
        "2a", "a >= b", "a if b", "min(a)", "sqrt(a)", "has_event(a + b)"};

    FOREACH(text, texts, ELEMENTSOF(texts)) {
        CLEANUP(expression_done) Expression expression = {0};

        assert_int_equal(expression_add(&expression, *text, NULL, NULL, &(Error){0}), -EINVAL);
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

TEST(the_deepest_expression_has_its_value) {
    AUTO_BUFFER Buffer text = {0};

    for (int i = 0; i < EXPRESSION_DEPTH_MAX; i++)
        buffer_puts(&text, "1+1*(");
    buffer_puts(&text, "1+1*1");
    for (int i = 0; i < EXPRESSION_DEPTH_MAX; i++)
        buffer_putc(&text, ')');
    assert_true(value_of(buffer_text(&text), NULL) == EXPRESSION_DEPTH_MAX + 2);
}
