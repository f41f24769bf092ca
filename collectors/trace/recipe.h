/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/clauses.h"

/* A definition as this machine can count it: the shape of its tracer, and its hooks. A worker makes
 * it, and it never changes afterwards. One thread at a time holds the references. */

/* Of one probe, in all versions and copies of its file. Each is a program of its own. */
#define PLACES_MAX 256

typedef struct Hook {
    HookKind kind;
    const char *tracepoint; /* a raw one's name; else the point's, for messages */
    Encoding encoding;      /* of the perf event, unless it is raw */
    ProbedFile *file;       /* borrowed from the points */
    bool tells_interrupts;  /* its spec still lacks the task_level */
    uint64_t identity;
    HookSpec spec;
} Hook;

typedef struct Recipe {
    unsigned references;
    Definition definition;
    OwnerKind owner_kind;
    Failure *failure; /* if set, it has no hooks */
    Point points[2];
    bool sees_requests_made; /* since Linux 6.5 */

    TracerShape shape;
    KeyField keys[FIELDS_MAX];
    Hook *hooks; /* in the order in which they are attached */
    size_t n_hooks;
    /* Recipes with the same digest can use the same tracer, and differ only in their probes'
     * places. The second covers those too. */
    uint64_t digest, hooks_digest;
} Recipe;

/* Takes the definition. `obstacle` stands against counting by workload, or is NULL. NULL when
 * memory runs out. */
Recipe *recipe_new(PointFinder *finder, Definition *definition, uint32_t n_cpus, Failure *obstacle);
DECLARE_REFERENCES(Recipe, recipe)

/* Why its probes miss some hits, or NULL. */
Failure *recipe_shortfall(const Recipe *recipe);
/* Whether it waits for a target to run, in whose root its probe is to be found. */
bool recipe_is_idle(const Recipe *recipe);
/* Whether its probes have to wait until all older ones in their file are closed. */
bool recipe_has_rewritten_file(const Recipe *recipe);
