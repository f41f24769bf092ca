/* SPDX-License-Identifier: MIT */
#include "base/index.h"

#include <search.h>

typedef struct Walk {
    void (*visit)(IndexKey *key, void *userdata);
    void *userdata;
} Walk;

static int compare_text_keys(const void *a, const void *b) {
    return strcmp(((const IndexKey *)a)->text, ((const IndexKey *)b)->text);
}

#define COMPARE(index) ((index)->compare ? (index)->compare : compare_text_keys)

int index_add(Index *index, IndexKey *key) {
    IndexKey **node = tsearch(key, &index->root, COMPARE(index));

    if (!node)
        return -ENOMEM;
    if (*node != key)
        return -EEXIST;
    index->n++;
    return 0;
}

void index_remove(Index *index, IndexKey *key) {
    if (tdelete(key, &index->root, COMPARE(index)))
        index->n--;
}

IndexKey *index_find(const Index *index, const void *key) {
    IndexKey **node = tfind(&(IndexKey){.data = key}, &index->root, COMPARE(index));

    return node ? *node : NULL;
}

typedef struct Successor {
    const Index *index;
    const IndexKey *after;
    const IndexKey **found;
} Successor;

/* Never finds a match, and so leads tfind() past every candidate, the best one last. */
static int note_successor(const void *wanted, const void *key) {
    const Successor *successor = wanted;

    if (successor->after && COMPARE(successor->index)(successor->after, key) >= 0)
        return 1;
    *successor->found = key;
    return -1;
}

IndexKey *index_next(const Index *index, const void *key) {
    const IndexKey *found = NULL, after = {.data = key};

    (void)tfind(&(Successor){index, key ? &after : NULL, &found}, &index->root, note_successor);
    return found ? index_find(index, found->data) : NULL;
}

static void visit_node(const void *node, VISIT order, void *userdata) {
    const Walk *walk = userdata;

    if (order == postorder || order == leaf)
        walk->visit(*(IndexKey *const *)node, walk->userdata);
}

void index_walk(const Index *index, void (*visit)(IndexKey *key, void *userdata), void *userdata) {
    twalk_r(index->root, visit_node, &(Walk){visit, userdata});
}

static void keep_object(void *key) {
}

void index_free_all(Index *index, void (*free_object)(void *key)) {
    tdestroy(index->root, free_object);
    *index = (Index){.compare = index->compare};
}

void index_done(Index *index) {
    index_free_all(index, keep_object);
}
