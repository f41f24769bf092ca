/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* Arithmetic over named inputs, in the language of perf's metrics. Does no I/O. */

#define EXPRESSION_DEPTH_MAX 32
/* These two hold with all that an expression refers to. */
#define EXPRESSION_STEPS_MAX 4096
#define EXPRESSION_NAMES_MAX 512

/* The input that stands for the length of the interval, in seconds. */
#define DURATION_INPUT "duration_time"

/* Beside these, each binary operator stands for itself. */
enum {
    STEP_NUMBER = 'n',
    STEP_INPUT = 'i',
    STEP_IF = '?', /* the second operand is the condition */
    STEP_MIN = 'm',
    STEP_MAX = 'M',
    STEP_RATIO = 'r', /* d_ratio() */
};

typedef struct Step {
    char operation;
    unsigned operands[3]; /* earlier steps; in STEP_INPUT the first is the input's number */
    double number;
} Step;

typedef struct NamedStep {
    char *name;
    int step; /* -1 while it is being worked out */
} NamedStep;

/* Start from {0}. It may hold several values, which then share their inputs. */
typedef struct Expression {
    Step *steps;
    size_t n_steps;
    Strings inputs;
    NamedStep *names;
    size_t n_names;
} Expression;

/* What a name stands for. With neither field set, it is an input. */
typedef struct Meaning {
    const char *text; /* another expression; it must last until expression_add() returns */
    bool is_number;
    double number;
} Meaning;

/* Is asked once about each name, but not about those in a branch that a constant rules out.
 * PMU@TERMS@ comes as PMU/TERMS/. The constants of the machine come as they are written:
 * #smt_on, has_event(NAME), source_count(NAME) and strcmp_cpuid_str(ID). */
typedef int (*Glossary)(void *userdata, const char *name, Meaning *ret, Error *error);

/* Returns the step that has the text's value. Without a glossary, all names are inputs. A dash
 * inside a name belongs to the name. Call expression_done() whatever it returns. */
int expression_add(Expression *expression, const char *text, Glossary glossary, void *userdata,
                   Error *error);

/* Fills in a value for each step, from one for each input. A value is NaN if an input that it needs
 * is NaN, after a division by zero, and on overflow. */
void expression_evaluate(const Expression *expression, const double *inputs, double *values);
void expression_done(Expression *expression);

static inline bool is_machine_constant(const char *name) {
    return name[0] == '#' || strchr(name, '(');
}
