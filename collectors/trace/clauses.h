/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/definition.h"
#include "collectors/trace/point.h"

/* Turns a definition's value, `on`, `by` and `if` into what the program does at one of its points.
 * For worker threads. */

#define THREAD_OPERAND ((Operand){OPERAND_THREAD_OR_CPU, 64, .n_words = 1})

/* One of the fields after `by`, in a RowKey. */
typedef struct KeyField {
    size_t word, n_words;
    ValueType type;
} KeyField;

typedef struct Clauses {
    const Definition *definition;
    const char *sysfs;
    const Point *point;
    Action action;
} Clauses;

/* Fills in the action, the operands and the tests. It also lays out the keys, but for a span's end,
 * which takes them as the start has left them. `place` is as for point_field(). */
Failure *compile_clauses(const Clauses *clauses, const ProbePlace *place, HookSpec *spec,
                         KeyField keys[static FIELDS_MAX]);
