/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/error.h"

/* kprobe:SYMBOL, uprobe:PATH:SYMBOL and usdt:PATH:PROVIDER:NAME. Pure. */

typedef enum ProbeKind {
    PROBE_KERNEL,
    PROBE_FUNCTION,
    PROBE_USDT,
} ProbeKind;

typedef struct ProbeSpec {
    ProbeKind kind;
    char *path; /* NULL in the kernel */
    char *name; /* SYMBOL or PROVIDER:NAME; in a file, it may be a glob */
} ProbeSpec;

/* 1 if the text is a probe, and 0 if it is some other event. */
int probe_spec_parse(const char *text, ProbeSpec *ret, Error *error);
void probe_spec_done(ProbeSpec *spec);
