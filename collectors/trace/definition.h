/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/filter.h"
#include "collectors/trace/values.h"
#include "perf/event/syntax.h"

/* One metric of a section, as it is written. Pure. */

#define DEFINITIONS_MAX 64

typedef enum Measure {
    MEASURE_COUNT,
    MEASURE_SUM,
    MEASURE_HISTOGRAM,
    MEASURE_LATENCY,
    N_MEASURES,
} Measure;

/* The keys of the configuration. */
extern const char *const measure_names[N_MEASURES];

/* A section's own settings. */
typedef struct TraceSettings {
    List measures[N_MEASURES];
    uint64_t max_keys;
} TraceSettings;

typedef enum SpanForm {
    SPAN_NONE,
    SPAN_POINTS,
    SPAN_SYSCALL, /* its point is syscall:NAME */
    SPAN_FUNCTION,
    SPAN_RUNQUEUE, /* it has no points */
    SPAN_REQUEST,  /* its points are those of a block request */
} SpanForm;

typedef struct Breakdown {
    FieldUse field;
    char label[WORD_MAX + 1];
    Naming naming; /* if not NAMING_NUMBER, it overrules the field's own */
} Breakdown;

typedef struct Definition {
    char *name; /* of its event */
    char *text;
    const char *help; /* static, and only of a ready-made one */
    Origin origin;
    bool for_machine;

    Measure measure;
    SpanForm span;
    EventSpecs points;
    FieldUse value, on[FIELDS_MAX];
    Breakdown by[FIELDS_MAX];
    size_t n_on, n_by;
    Filter filter;
} Definition;

/* Start from {0}. Call definition_done() whatever this returns. Errors carry their origin. */
int definition_parse(Measure measure, const Item *item, Definition *definition, Error *error);
void definition_done(Definition *definition);

/* Without a counter's _total. For the caller to free; NULL when memory runs out. */
char *definition_metric_name(const Definition *definition, const char *section);
