/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/tracer.h"
#include "collectors/trace/tallies.h"

/* pmud's side of a tracer's tables: who has which row, and what is in it. */

/* A program that has found a row is done with it by then. */
#define ROW_GRACE (100 * MSEC)

typedef enum RowState {
    ROW_FREE,
    ROW_IN_USE,
    ROW_LEAVING, /* the programs no longer find it, but may still add to it */
} RowState;

typedef struct Row {
    RowState state;
    struct Row *owner;     /* of a key's row; an owner's row has itself */
    LIST_HEAD(, Row) keys; /* of an owner's */
    usec_t changed_at;     /* when it was taken, had something or began to leave */
    usec_t torn_since;     /* 0 unless its numbers have disagreed at each look since */

    /* The meter's. They are freed with the row. */
    char *name; /* of an owner, once it is known to be wanted */
    Tally **tallies;
    size_t n_tallies;
    uint64_t generation; /* of those */
    size_t n_folded;     /* those that are `other` */

    LIST_ENTRY(Row) sibling;
    TAILQ_ENTRY(Row) link;
} Row;

typedef struct IgnoredOwner {
    OwnerKey key;
    bool is_in_table;
    bool is_refused; /* it is wanted, but there was no room for its target */
} IgnoredOwner;

typedef struct Rows {
    const Tracer *tracer;
    Row *all;
    TAILQ_HEAD(RowList, Row) used;
    size_t n_owners, n_keys; /* that are used */
    char *keys;
    /* A ring. The oldest makes room, and is announced again if it runs again. */
    IgnoredOwner *ignored;
    size_t next_ignored;
} Rows;

/* NULL when memory runs out. The tracer must outlive it, and be as tracer_new() has made it but for
 * what the programs have done. */
Rows *rows_new(const Tracer *tracer);
/* Takes NULL. */
void rows_free(Rows *rows);

void rows_take_news(Rows *rows);
bool rows_lack_keys(const Rows *rows);
/* Of either kind, and some owners might give theirs up. */
bool rows_are_short(const Rows *rows);

const OwnerKey *row_owner_key(const Rows *rows, const Row *owner);
const uint64_t *row_key_words(const Rows *rows, const Row *row);

/* For the reasons that are noted in an owner's row. */
uint64_t row_take_missed(const Rows *rows, const Row *owner, Miss reason);
bool row_has_observations(const Rows *rows, const Row *row);
/* Leaves what is being added just now for the next time. */
void row_take(const Rows *rows, Row *row, usec_t now, Observations *ret);

void rows_forget_key(Rows *rows, Row *row);
/* With both, the owner's rows begin to leave. */
void rows_ignore(Rows *rows, Row *owner, bool is_refused);
void rows_forget(Rows *rows, Row *owner);
/* Has the programs announce those again: all, or only the refused. */
void rows_reconsider(Rows *rows, bool all);

/* Frees the rows that have left, and are empty; their misses must just have been taken. Returns
 * whether some are still leaving. */
bool rows_recycle(Rows *rows, usec_t now);
