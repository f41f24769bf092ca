/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/event/encoding.h"

/* Parses events as `perf stat -e` takes them. Nothing here asks what the machine has. */

#define EVENT_MAX 1024

#define PROBE_NEEDS_TARGETS                                                                       \
    "a PATH without a slash is sought in a section's cgroups or processes; without those, write " \
    "/PATH:SYMBOL"

/* kprobe:SYMBOL, uprobe:PATH:SYMBOL and usdt:PATH:PROVIDER:NAME. PATH, and what follows it, may
 * each be in double quotes, within which a quote is written twice. */
typedef enum ProbeKind {
    PROBE_KERNEL,
    PROBE_FUNCTION,
    PROBE_USDT,
} ProbeKind;

typedef struct ProbeSpec {
    ProbeKind kind;
    char *path;     /* NULL for a kprobe; it starts with a slash, or has none */
    char *name;     /* SYMBOL or PROVIDER:NAME; may be a glob, except for a kprobe */
    bool is_quoted; /* the name, which is then no glob */
} ProbeSpec;

/* Returns 1 if the text is a probe, 0 if it is some other event, or a negative errno. */
int probe_spec_parse(const char *text, ProbeSpec *ret, Error *error);
void probe_spec_done(ProbeSpec *spec);
bool probe_spec_is_glob(const ProbeSpec *spec);
/* The spec of one name in the same file, as it has to be written. The caller frees it. */
char *probe_spec_text(const ProbeSpec *spec, const char *name);

typedef enum EventForm {
    FORM_NAME,       /* cycles, r01c2, a sysfs alias, a vendor's name */
    FORM_TRACEPOINT, /* SYSTEM:NAME */
    FORM_PMU,        /* PMU/TERMS/ */
    FORM_PROBE,
    FORM_BUNDLE, /* a name that a collector's own key gives to several events */
} EventForm;

typedef struct EventSpec {
    char *text; /* as written, with its group's modifiers */
    EventForm form;
    char *base;       /* the name, SYSTEM:NAME or the PMU; each may be a glob */
    List terms;       /* all except name= */
    char *given_name; /* from name= or event.NAME, or NULL */
    ProbeSpec probe;
    char *filter;          /* a tracepoint's filter, or NULL */
    char modifiers[8];     /* those that change what is counted */
    char refused_modifier; /* one that pmud cannot honour, or 0 */
    bool is_weak;          /* its group may be split if it does not fit */
    bool has_repeats;      /* later groups have the same event */
    bool is_repeat;        /* an earlier group has the same event, and that one is served */
    unsigned group;        /* shared by the members of one {group}; 0 outside a group */
    Origin origin;
    bool is_default;
} EventSpec;

typedef struct EventSpecs {
    EventSpec *items;
    size_t n;
} EventSpecs;

/* Appends the event of one list item, or the events of its group. Errors carry their origin. */
int event_specs_parse(const Item *item, EventSpecs *specs, Error *error);
int event_specs_add_bundle(EventSpecs *specs, const char *name, Origin origin, bool is_default);
void event_specs_done(EventSpecs *specs);

/* Whether the term only says how to sample, so that `perf stat` passes over it too. */
bool is_sampling_term(const char *name);

/* Whether it can stand for events of several names. A glob over PMUs alone does not count. */
bool event_spec_is_glob(const EventSpec *spec);

/* Returns the terms as written, except name= and those whose value is "?". The caller frees it. */
char *event_spec_terms(const EventSpec *spec);
/* Those of PMU/TERMS/, or else the base. The caller frees it. */
char *event_spec_name(const EventSpec *spec);
/* The same, but the terms follow the PMU's name less its index. */
char *event_spec_name_with_pmu(const EventSpec *spec);

enum {
    EXCLUDE_USER = 1 << 0,
    EXCLUDE_KERNEL = 1 << 1,
    EXCLUDE_HYPERVISOR = 1 << 2,
    EXCLUDE_HOST = 1 << 3,
    EXCLUDE_GUEST = 1 << 4,
    EXCLUDE_IDLE = 1 << 5,
};

unsigned modifiers_exclude(const char *modifiers);
