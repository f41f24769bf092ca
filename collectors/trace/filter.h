/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "bpf/trace_layout.h"

/* What follows `if`, and the fields that it and the other clauses name. Pure. A parser moves its
 * cursor past what it has taken, and past the white space after that. */

#define WORD_MAX 62 /* one less than a text is cut to, so that a cut one equals no constant */
#define NESTING_MAX 8

/* NAME, or NAME:s32 and the like. */
typedef struct FieldUse {
    char name[WORD_MAX + 1];
    uint8_t bits; /* 0 unless a type is written */
    bool is_signed;
} FieldUse;

typedef enum Comparator {
    IS_EQUAL,
    IS_LESS,
    IS_GREATER,
    HAS_BITS,
} Comparator;

/* The other comparators are the negations of these. */
typedef struct Comparison {
    FieldUse field;
    Comparator comparator;
    char constant[WORD_MAX + 1]; /* without its quotes */
} Comparison;

/* A bit for each outcome of the comparisons, of which the first is the lowest bit. */
typedef struct TruthTable {
    uint64_t words[(1 << TESTS_MAX) / 64];
} TruthTable;

typedef struct Filter {
    Comparison comparisons[TESTS_MAX];
    size_t n;
    TruthTable passes;
} Filter;

/* Takes the token if it comes next. A word has to be whole. */
bool take_token(const char **cursor, const char *token);
/* Letters, digits and '_'. `what` is for the error. */
int parse_name(const char **cursor, const char *what, char ret[static WORD_MAX + 1], Error *error);
int parse_field(const char **cursor, FieldUse *ret, Error *error);
int refuse_rest(const char *cursor, const char *expected, Error *error);

/* One that passes everything. */
void filter_init(Filter *filter);
int filter_parse(const char **cursor, Filter *filter, Error *error);

static inline bool truth_table_has(const TruthTable *table, unsigned outcomes) {
    return table->words[outcomes / 64] >> outcomes % 64 & 1;
}

/* What may still pass while the comparisons with these bits have not been made. */
TruthTable filter_may_pass(const Filter *filter, unsigned later);

/* The outcome of one comparison with which nothing passes, or 2 if there is none. */
unsigned truth_table_fatal_outcome(const TruthTable *table, size_t comparison);
