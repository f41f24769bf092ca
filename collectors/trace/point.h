/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/tracer.h"
#include "collectors/trace/filter.h"
#include "collectors/trace/values.h"
#include "perf/probe/locate.h"

/* A tracepoint or a probe as this machine has it, and where its fields are. For worker threads. */

typedef enum PointKind {
    POINT_TRACEPOINT,
    /* raw_syscalls:*. The raw tracepoints are cheaper, and tell which table a number is from. */
    POINT_ANY_SYSCALL,
    POINT_PROBE,
    POINT_RETURN, /* of a function */
} PointKind;

/* Start from {0}. */
typedef struct Point {
    PointKind kind;
    char *name;
    RecordFormat format;
    ProbePlaces own_places;
    const ProbePlaces *places; /* NULL for a tracepoint; none while no target runs */
} Point;

/* What is shared by the lookups of one discovery. Start from {discovery, -1}. */
typedef struct PointFinder {
    Discovery *discovery;
    int tracefs;
} PointFinder;

void point_finder_done(PointFinder *finder);

Failure *point_find(PointFinder *finder, const EventSpec *spec, Point *point);
/* `spec` is syscall:NAME. */
Failure *point_find_syscall(PointFinder *finder, const EventSpec *spec, Point *entry, Point *exit);
/* The entry must outlive it. */
Failure *point_find_return(const Point *entry, Point *point);
void point_done(Point *point);

/* A field in one place of a point. */
typedef struct FoundField {
    Operand operand; /* without its place in a key */
    ValueType type;
    bool is_address;
} FoundField;

/* `place` is NULL for a tracepoint, and for a probe that has none. With `has_result`, the failure
 * for an unknown field mentions ret too. */
Failure *point_field(const Point *point, const ProbePlace *place, const FieldUse *use,
                     bool has_result, FoundField *ret);

/* What is the same at a function's entry and at its return, and differs between nested calls. */
Operand point_stack_pointer(const Point *point);
CompatFlag find_compat_flag(void);

/* Whether the kernel is older than this release. */
bool kernel_precedes(unsigned major, unsigned minor);
