/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

/* Events that mean the same everywhere, but that each kernel offers in its own way. */

#define WAYS_MAX 3

/* One way to count an event: the sum of up to two tracepoints. */
typedef struct Way {
    const char *tracepoints[2];
    const char *filter;
    const char *interrupt; /* if set, this way works only where /proc/interrupts lists it */
} Way;

typedef struct PortableEvent {
    const char *name;
    Way ways[WAYS_MAX]; /* the first one that works on the machine is used */
    const char *lack;   /* the cause to report if none works */
} PortableEvent;

extern const PortableEvent portable_events[];
extern const size_t n_portable_events;

const PortableEvent *portable_find(const char *name);
/* Returns the first way that works here, or NULL. Reads files, so call it on a worker thread. */
const Way *portable_choose(const PortableEvent *event, int tracefs, const char *procfs);
