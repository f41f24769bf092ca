/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

/* Events that mean the same everywhere, but that each kernel offers in its own way. */

#define WAYS_MAX 3

/* The sum of some tracepoints. */
typedef struct Way {
    const char *tracepoints[2];
    const char *filter;
    const char *interrupt; /* that /proc/interrupts must list */
} Way;

typedef struct PortableEvent {
    const char *name;
    Way ways[WAYS_MAX]; /* the first that the machine has is taken */
    const char *lack;   /* why it has none */
} PortableEvent;

extern const PortableEvent portable_events[];
extern const size_t n_portable_events;

const PortableEvent *portable_find(const char *name);
/* NULL if the machine has none. For a worker thread. */
const Way *portable_choose(const PortableEvent *event, int tracefs, const char *procfs);
