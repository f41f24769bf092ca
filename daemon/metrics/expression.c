/* SPDX-License-Identifier: MIT */
#include "metrics/expression.h"

#include <math.h>

#include "metrics/expression_syntax.h"

typedef struct Expansion {
    Expression *expression;
    Glossary glossary;
    void *userdata;
    Error *error;
    unsigned depth; /* the steps of all texts that are being expanded */
} Expansion;

static double remainder_of(double a, double b) {
    if (fabs(a) >= 0x1p63 || fabs(b) >= 0x1p63 || (int64_t)b == 0)
        return NAN;
    return (double)((int64_t)a % (int64_t)b);
}

static double apply(char operation, double a, double b) {
    switch (operation) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return b == 0 ? NAN : a / b;
    case '%':
        return remainder_of(a, b);
    case '<':
        return a < b;
    case '>':
        return a > b;
    case '&':
        return a != 0 && b != 0;
    case '|':
        return a != 0 || b != 0;
    case '^':
        return (a != 0) != (b != 0);
    case STEP_MIN:
        return MIN(a, b);
    case STEP_MAX:
        return MAX(a, b);
    default:
        return b == 0 ? 0 : a / b;
    }
}

static double finite_or_nan(double value) {
    return isfinite(value) ? value : NAN;
}

static double combine(char operation, double a, double b) {
    return isnan(a) || isnan(b) ? NAN : finite_or_nan(apply(operation, a, b));
}

void expression_evaluate(const Expression *expression, const double *inputs, double *values) {
    for (size_t i = 0; i < expression->n_steps; i++) {
        const Step *step = &expression->steps[i];
        const unsigned *of = step->operands;

        if (step->operation == STEP_NUMBER)
            values[i] = step->number;
        else if (step->operation == STEP_INPUT)
            values[i] = finite_or_nan(inputs[of[0]]);
        else if (step->operation == STEP_IF)
            values[i] = isnan(values[of[1]]) ? NAN : values[values[of[1]] != 0 ? of[0] : of[2]];
        else
            values[i] = combine(step->operation, values[of[0]], values[of[1]]);
    }
}

static int emit(const Expansion *expansion, Step step) {
    Expression *expression = expansion->expression;

    return steps_add(&expression->steps, &expression->n_steps, step, expansion->error);
}

static int expand_text(Expansion *expansion, const char *text);

static int expand_meaning(Expansion *expansion, const char *name) {
    Strings *inputs = &expansion->expression->inputs;
    Meaning meaning = {0};

    int r = expansion->glossary
                ? expansion->glossary(expansion->userdata, name, &meaning, expansion->error)
                : 0;
    if (r < 0)
        return r;
    if (meaning.is_number)
        return emit(expansion, (Step){STEP_NUMBER, .number = finite_or_nan(meaning.number)});
    if (meaning.text)
        return expand_text(expansion, meaning.text);
    if (strings_add(inputs, name) < 0)
        return -ENOMEM;
    return emit(expansion, (Step){STEP_INPUT, {(unsigned)inputs->n - 1}});
}

/* A name is worked out once, or formulas that refer to each other would grow exponentially. */
static int expand_name(Expansion *expansion, const char *name) {
    Expression *expression = expansion->expression;
    size_t index = expression->n_names;

    FOREACH(known, expression->names, expression->n_names)
        if (streq(known->name, name))
            return known->step >= 0
                       ? known->step
                       : refuse(expansion->error, "'%.100s' is defined in terms of itself", name);
    if (index == EXPRESSION_NAMES_MAX)
        return refuse(expansion->error, "an expression may have %d names at most",
                      EXPRESSION_NAMES_MAX);

    AUTO_FREE char *copy = strdup(name);
    if (!copy || !APPEND(expression->names, expression->n_names))
        return -ENOMEM;
    expression->names[index] = (NamedStep){TAKE_PTR(copy), -1};
    int step = expand_meaning(expansion, name);
    expression->names[index].step = MAX(step, -1);
    return step;
}

/* NULL unless the step is a number. */
static const double *constant_at(const Expansion *expansion, int index) {
    const Step *step = &expansion->expression->steps[index];

    return step->operation == STEP_NUMBER ? &step->number : NULL;
}

static int expand_step(Expansion *expansion, const Syntax *syntax, unsigned index);

static int expand_choice(Expansion *expansion, const Syntax *syntax, const unsigned *of) {
    int condition = expand_step(expansion, syntax, of[1]);
    if (condition < 0)
        return condition;

    const double *constant = constant_at(expansion, condition);
    if (constant)
        return isnan(*constant) ? condition
                                : expand_step(expansion, syntax, *constant != 0 ? of[0] : of[2]);

    int yes = expand_step(expansion, syntax, of[0]);
    int no = yes < 0 ? yes : expand_step(expansion, syntax, of[2]);
    return no < 0 ? no
                  : emit(expansion,
                         (Step){STEP_IF, {(unsigned)yes, (unsigned)condition, (unsigned)no}});
}

static int expand_step(Expansion *expansion, const Syntax *syntax, unsigned index) {
    const Step *step = &syntax->steps[index];

    if (step->operation == STEP_NUMBER)
        return emit(expansion, *step);
    if (step->operation == STEP_INPUT)
        return expand_name(expansion, syntax->names.items[step->operands[0]]);
    if (step->operation == STEP_IF)
        return expand_choice(expansion, syntax, step->operands);

    int a = expand_step(expansion, syntax, step->operands[0]);
    int b = a < 0 ? a : expand_step(expansion, syntax, step->operands[1]);
    if (b < 0)
        return b;
    const double *x = constant_at(expansion, a), *y = constant_at(expansion, b);
    return emit(expansion, x && y ? (Step){STEP_NUMBER, .number = combine(step->operation, *x, *y)}
                                  : (Step){step->operation, {(unsigned)a, (unsigned)b}});
}

/* A sum nests as deep as it is long, so the texts that are open at once share the limit on steps.
 * That bounds the stack. */
static int expand_text(Expansion *expansion, const char *text) {
    CLEANUP(syntax_done) Syntax syntax = {0};

    int r = syntax_parse(text, &syntax, expansion->error);
    if (r < 0)
        return r;
    if (expansion->depth + syntax.n_steps > EXPRESSION_STEPS_MAX)
        return refuse(expansion->error, TOO_MANY_STEPS, EXPRESSION_STEPS_MAX);
    expansion->depth += (unsigned)syntax.n_steps;
    r = expand_step(expansion, &syntax, (unsigned)r);
    expansion->depth -= (unsigned)syntax.n_steps;
    return r;
}

int expression_add(Expression *expression, const char *text, Glossary glossary, void *userdata,
                   Error *error) {
    return expand_text(&(Expansion){expression, glossary, userdata, error}, text);
}

void expression_done(Expression *expression) {
    FOREACH(known, expression->names, expression->n_names)
        free(known->name);
    free(expression->names);
    free(expression->steps);
    strings_done(&expression->inputs);
    *expression = (Expression){0};
}
