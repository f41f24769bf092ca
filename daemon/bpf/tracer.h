/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"
#include "bpf/trace_layout.h"

/* The maps of one metric of `trace`, and the programs that fill them; see trace_layout.h. Nothing
 * is pinned. What may take long is marked as being for a worker. */

/* Beside the owners with rows, the table holds those that nobody wants. */
#define TRACER_IGNORED_MAX 3000
/* That a tracer holds, and that loading a program takes for a moment. */
#define TRACER_DESCRIPTORS 24

typedef struct Tracer {
    TracerShape shape;
    TraceCpu *cpus;
    char *rows;
    int news_fd; /* readable while there is news */
    struct TracerHandles *handles;
} Tracer;

typedef enum HookKind {
    HOOK_TRACEPOINT, /* the program gets the record */
    HOOK_PROBE,      /* the registers */
    HOOK_RAW,        /* the arguments of a raw tracepoint */
} HookKind;

static inline size_t tracer_row_size(const TracerShape *shape) {
    return shape->has_bins ? sizeof(TraceRow) : offsetof(TraceRow, bins);
}

static inline size_t tracer_key_size(const TracerShape *shape) {
    return offsetof(RowKey, words) + shape->key_words * sizeof(uint64_t);
}

static inline TraceRow *tracer_row(const Tracer *tracer, size_t stripe, size_t number) {
    return (TraceRow *)(void *)(tracer->rows + (stripe * tracer->shape.n_rows + number) *
                                                   tracer_row_size(&tracer->shape));
}

/* For a worker. All rows are free, but the machine's. */
int tracer_new(const TracerShape *shape, Tracer **ret);
void tracer_free(Tracer *tracer);
DEFINE_CLEANUP(Tracer, tracer_free)

/* For a worker; gives a descriptor. `processes` is the map of ChargePrograms, or -1. */
int tracer_load_program(const Tracer *tracer, HookKind kind, const HookSpec *spec, int processes);
/* Gives a descriptor. */
int tracer_attach_raw(int program, const char *tracepoint);
/* It fails on a CPU that is offline. */
int tracer_run_on(int program, int cpu);
/* How often the kernel says that it has skipped the program, since another was running. */
uint64_t tracer_skipped_runs(int program);

/* No fewer than those that were open from the call's start to its end. It takes a system call for
 * each, and gives UINT64_MAX if they change too fast. */
uint64_t tracer_count_spans(const Tracer *tracer);

typedef void (*RowHandler)(const RowNews *news, void *userdata);
void tracer_take_news(const Tracer *tracer, RowHandler handler, void *userdata);

/* Each of these system calls hides the hits that interrupt it from other users of BPF, so they are
 * only for what comes and goes. The maps have their memory from the start, so none can fail. What
 * is forgotten gets a new row at its next hit. */
void tracer_ignore_owner(const Tracer *tracer, const OwnerKey *owner);
void tracer_forget_owner(const Tracer *tracer, const OwnerKey *owner);
void tracer_forget_key(const Tracer *tracer, const RowKey *key);
/* It must be empty. */
void tracer_free_row(const Tracer *tracer, uint32_t row);
