/* SPDX-License-Identifier: MIT */
#include "metrics/expression.h"

#include <math.h>

typedef struct Reader {
    const char *cursor;
    unsigned depth;
    Expression *expression;
    Error *error;
} Reader;

static char peek(Reader *reader) {
    reader->cursor += strspn(reader->cursor, " \t");
    return *reader->cursor;
}

static int emit(Reader *reader, Step step) {
    Expression *expression = reader->expression;

    if (expression->n_steps == EXPRESSION_STEPS_MAX)
        return refuse(reader->error, "an expression may have %d operands and operators at most",
                      EXPRESSION_STEPS_MAX);
    Step *slot = APPEND(expression->steps, expression->n_steps);
    if (!slot)
        return -ENOMEM;
    *slot = step;
    return 0;
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static int read_name(Reader *reader) {
    Strings *inputs = &reader->expression->inputs;
    const char *end = reader->cursor;
    size_t index = 0;

    while (is_word_character(*end) || (*end && strchr("-.:", *end) && is_word_character(end[1])))
        end++;
    AUTO_FREE char *name = strndup(reader->cursor, (size_t)(end - reader->cursor));
    reader->cursor = end;

    while (name && index < inputs->n && !streq(inputs->items[index], name))
        index++;
    if (!name || (index == inputs->n && strings_add(inputs, name) < 0))
        return -ENOMEM;
    return emit(reader, (Step){'i', index});
}

static int refuse_rest(Reader *reader, const char *wanted) {
    if (!*reader->cursor)
        return refuse(reader->error, "%s is missing at the end", wanted);
    return refuse(reader->error, "%s is missing before '%.40s'", wanted, reader->cursor);
}

static int read_level(Reader *reader, bool sum);

static int read_operand(Reader *reader) {
    char first = peek(reader), *end;

    if (isalpha((unsigned char)first) || first == '_')
        return read_name(reader);
    if (isdigit((unsigned char)first) ||
        (first == '.' && isdigit((unsigned char)reader->cursor[1]))) {
        double number = strtod(reader->cursor, &end);

        reader->cursor = end;
        return isfinite(number) ? emit(reader, (Step){'n', .number = number})
                                : refuse(reader->error, "a number is too large");
    }
    if (first != '(' && first != '-')
        return refuse_rest(reader, "a name or a number");

    if (reader->depth == EXPRESSION_DEPTH_MAX)
        return refuse(reader->error, "an expression may nest %d deep at most",
                      EXPRESSION_DEPTH_MAX);
    reader->cursor++;
    reader->depth++;
    int r = first == '-' ? read_operand(reader) : read_level(reader, true);
    reader->depth--;
    if (r < 0)
        return r;
    if (first == '-')
        return emit(reader, (Step){'~'});
    if (peek(reader) != ')')
        return refuse_rest(reader, "an operator or ')'");
    reader->cursor++;
    return 0;
}

/* Reads a sum of products if `sum`, and otherwise a product of operands. */
static int read_level(Reader *reader, bool sum) {
    const char *operators = sum ? "+-" : "*/";
    int r = sum ? read_level(reader, false) : read_operand(reader);

    while (r >= 0) {
        char operation = peek(reader);
        if (!operation || !strchr(operators, operation))
            break;
        reader->cursor++;
        r = sum ? read_level(reader, false) : read_operand(reader);
        if (r >= 0)
            r = emit(reader, (Step){operation});
    }
    return r;
}

int expression_parse(const char *text, Expression *expression, Error *error) {
    Reader reader = {text, 0, expression, error};
    int r = read_level(&reader, true);

    return r >= 0 && peek(&reader) ? refuse_rest(&reader, "an operator") : r;
}

static double apply(char operation, double a, double b) {
    switch (operation) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    default:
        return b == 0 ? NAN : a / b;
    }
}

double expression_value(const Expression *expression, const double *inputs) {
    /* Each level of nesting holds at most a sum and a product. */
    double stack[2 * EXPRESSION_DEPTH_MAX + 4] = {0};
    size_t n = 1;

    FOREACH(step, expression->steps, expression->n_steps) {
        if (step->operation == 'n' || step->operation == 'i')
            stack[n++] = step->operation == 'n' ? step->number : inputs[step->input];
        else if (step->operation == '~')
            stack[n - 1] = 0 - stack[n - 1];
        else {
            assert(n > 2); /* the parser emits an operator after both of its operands */
            n--;
            stack[n - 1] = apply(step->operation, stack[n - 1], stack[n]);
        }
        if (!isfinite(stack[n - 1]))
            return NAN;
    }
    return stack[1];
}

void expression_done(Expression *expression) {
    free(expression->steps);
    strings_done(&expression->inputs);
    *expression = (Expression){0};
}
