/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Finds objects by their key, in key order. An object embeds an IndexKey, and keeps what that
 * points to alive while it is in the index. The index owns neither. */

typedef union IndexKey {
    const char *text;
    const void *data;
} IndexKey;

/* Start from {0} if the keys are texts, and otherwise from {.compare = FUNCTION}. */
typedef struct Index {
    void *root;
    size_t n;
    int (*compare)(const void *a, const void *b); /* of two IndexKeys */
} Index;

/* -EEXIST if the key is taken. */
int index_add(Index *index, IndexKey *key);
void index_remove(Index *index, IndexKey *key);
IndexKey *index_find(const Index *index, const void *key);
/* The first whose key is greater, or NULL. `key` need not be in the index; NULL precedes all. */
IndexKey *index_next(const Index *index, const void *key);

#define INDEX_FIND(index, wanted, type, member)             \
    __extension__({                                         \
        IndexKey *found_ = index_find(index, wanted);       \
        found_ ? CONTAINER_OF(found_, type, member) : NULL; \
    })

/* The visitor must not add or remove. */
void index_walk(const Index *index, void (*visit)(IndexKey *key, void *userdata), void *userdata);

/* Forgets all objects without looking at them. */
void index_done(Index *index);
/* The same, but frees each. */
void index_free_all(Index *index, void (*free_object)(void *key));
