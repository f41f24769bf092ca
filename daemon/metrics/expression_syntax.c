/* SPDX-License-Identifier: MIT */
#include "metrics/expression_syntax.h"

#include <math.h>

/* The binary operators, from the loosest to the tightest. */
static const char *const levels[] = {"|", "^", "&", "<>", "+-", "*/%"};

static const struct {
    const char *name;
    char operation; /* STEP_INPUT if it takes a name, and gives a constant of the machine */
} functions[] = {
    {"min", STEP_MIN},
    {"max", STEP_MAX},
    {"d_ratio", STEP_RATIO},
    {"has_event", STEP_INPUT},
    {"source_count", STEP_INPUT},
    {"strcmp_cpuid_str", STEP_INPUT},
};

/* The functions that take one return the step that they have read, or a negative errno. */
typedef struct Reader {
    const char *cursor;
    unsigned depth;
    Syntax *syntax;
    Error *error;
} Reader;

int steps_add(Step **steps, size_t *n, Step step, Error *error) {
    if (*n == EXPRESSION_STEPS_MAX)
        return refuse(error, TOO_MANY_STEPS, EXPRESSION_STEPS_MAX);
    if (!APPEND(*steps, *n))
        return -ENOMEM;
    (*steps)[*n - 1] = step;
    return (int)*n - 1;
}

static int emit(Reader *reader, Step step) {
    return steps_add(&reader->syntax->steps, &reader->syntax->n_steps, step, reader->error);
}

/* Passes on the error of an operand. */
static int emit_binary(Reader *reader, char operation, int a, int b) {
    return a < 0 || b < 0 ? MIN(a, b) : emit(reader, (Step){operation, {(unsigned)a, (unsigned)b}});
}

static int emit_name(Reader *reader, const char *name) {
    Strings *names = &reader->syntax->names;

    if (!name || strings_add(names, name) < 0)
        return -ENOMEM;
    return emit(reader, (Step){STEP_INPUT, {(unsigned)names->n - 1}});
}

static char peek(Reader *reader) {
    reader->cursor += strspn(reader->cursor, " \t");
    return *reader->cursor;
}

static int refuse_rest(Reader *reader, const char *wanted) {
    if (!peek(reader))
        return refuse(reader->error, "%s is missing at the end", wanted);
    return refuse(reader->error, "%s is missing before '%.40s'", wanted, reader->cursor);
}

static int expect(Reader *reader, char sign, const char *wanted) {
    if (peek(reader) != sign)
        return refuse_rest(reader, wanted);
    reader->cursor++;
    return 0;
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool take_keyword(Reader *reader, const char *keyword) {
    const char *rest = peek(reader) ? startswith(reader->cursor, keyword) : NULL;

    if (!rest || is_word_character(*rest))
        return false;
    reader->cursor = rest;
    return true;
}

static void take_name(Reader *reader, Buffer *name) {
    const char *p = reader->cursor;

    if (*p == '#')
        buffer_putc(name, *p++);
    for (; *p; p++) {
        if (*p == '\\' && p[1] && strchr("-,=", p[1]))
            p++;
        else if (!is_word_character(*p) && !strchr("@?", *p) &&
                 !(strchr("-.:", *p) && is_word_character(p[1])))
            break;
        buffer_putc(name, (char)(*p == '@' ? '/' : *p));
    }
    reader->cursor = p;
}

static int read_choice(Reader *reader);

static int read_nested(Reader *reader, int (*read)(Reader *reader)) {
    if (reader->depth == EXPRESSION_DEPTH_MAX)
        return refuse(reader->error, "an expression may nest %d deep at most",
                      EXPRESSION_DEPTH_MAX);
    reader->depth++;
    int r = read(reader);
    reader->depth--;
    return r;
}

/* Reads a value, and the sign that ends it. */
static int read_until(Reader *reader, char sign) {
    int step = read_nested(reader, read_choice);
    int r = step < 0
                ? step
                : expect(reader, sign, sign == ',' ? "an operator or ','" : "an operator or ')'");

    return r < 0 ? r : step;
}

/* `call` has the function's name. */
static int read_question(Reader *reader, Buffer *call) {
    if (!is_word_character(peek(reader)))
        return refuse_rest(reader, "a name");
    buffer_putc(call, '(');
    take_name(reader, call);
    buffer_putc(call, ')');
    int r = expect(reader, ')', "')'");
    return r < 0 ? r : emit_name(reader, buffer_text(call));
}

/* Only a parenthesis makes a function of a name, since an event may be called max. */
static int read_name(Reader *reader) {
    AUTO_BUFFER Buffer name = {0};

    take_name(reader, &name);
    if (!buffer_text(&name))
        return -ENOMEM;
    if (streq(name.data, "NaN"))
        return emit(reader, (Step){STEP_NUMBER, .number = NAN});
    if (peek(reader) != '(')
        return emit_name(reader, name.data);

    reader->cursor++;
    FOREACH(function, functions, ELEMENTSOF(functions)) {
        if (!streq(function->name, name.data))
            continue;
        if (function->operation == STEP_INPUT)
            return read_question(reader, &name);

        int a = read_until(reader, ',');
        return emit_binary(reader, function->operation, a, a < 0 ? a : read_until(reader, ')'));
    }
    return refuse(reader->error, "'%.100s' is no function; there are min, max and d_ratio",
                  name.data);
}

static int read_operand(Reader *reader) {
    char first = peek(reader), *end;

    if (isalpha((unsigned char)first) || first == '_' || first == '#')
        return read_name(reader);
    if (isdigit((unsigned char)first) ||
        (first == '.' && isdigit((unsigned char)reader->cursor[1]))) {
        double number = strtod(reader->cursor, &end);

        reader->cursor = end;
        return isfinite(number) ? emit(reader, (Step){STEP_NUMBER, .number = number})
                                : refuse(reader->error, "a number is too large");
    }
    if (first != '(' && first != '-')
        return refuse_rest(reader, "a name or a number");

    reader->cursor++;
    if (first == '(')
        return read_until(reader, ')');
    int zero = emit(reader, (Step){STEP_NUMBER});
    return emit_binary(reader, '-', zero, zero < 0 ? zero : read_nested(reader, read_operand));
}

static int read_level(Reader *reader, size_t level) {
    if (level == ELEMENTSOF(levels))
        return read_operand(reader);

    int left = read_level(reader, level + 1);
    while (left >= 0 && peek(reader) && strchr(levels[level], *reader->cursor)) {
        char operation = *reader->cursor++;

        left = emit_binary(reader, operation, left, read_level(reader, level + 1));
    }
    return left;
}

/* A, or A if CONDITION else B. */
static int read_choice(Reader *reader) {
    int yes = read_level(reader, 0);
    if (yes < 0 || !take_keyword(reader, "if"))
        return yes;

    int condition = read_level(reader, 0);
    if (condition < 0)
        return condition;
    if (!take_keyword(reader, "else"))
        return refuse_rest(reader, "an operator or 'else'");
    int no = read_nested(reader, read_choice);
    return no < 0
               ? no
               : emit(reader, (Step){STEP_IF, {(unsigned)yes, (unsigned)condition, (unsigned)no}});
}

int syntax_parse(const char *text, Syntax *syntax, Error *error) {
    Reader reader = {text, 0, syntax, error};
    int r = read_choice(&reader);

    return r >= 0 && peek(&reader) ? refuse_rest(&reader, "an operator") : r;
}

void syntax_done(Syntax *syntax) {
    free(syntax->steps);
    strings_done(&syntax->names);
}
