/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/error.h"

/* Parses kprobe:SYMBOL, uprobe:PATH:SYMBOL and usdt:PATH:PROVIDER:NAME. Does no I/O. */

typedef enum ProbeKind {
    PROBE_KERNEL,
    PROBE_FUNCTION,
    PROBE_USDT,
} ProbeKind;

typedef struct ProbeSpec {
    ProbeKind kind;
    char *path; /* NULL for a kprobe */
    char *name; /* SYMBOL or PROVIDER:NAME; may be a glob, except for a kprobe */
} ProbeSpec;

/* Returns 1 if the text is a probe, 0 if it is some other event, or a negative errno. */
int probe_spec_parse(const char *text, ProbeSpec *ret, Error *error);
void probe_spec_done(ProbeSpec *spec);
