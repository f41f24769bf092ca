/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"
#include "perf/probe/arguments.h"

/* Finds the places to probe in a program or a shared library. For worker threads. */

typedef struct ProbeSite {
    char *name;           /* SYMBOL, or PROVIDER:NAME */
    uint64_t offset;      /* of the instruction, in the file */
    uint64_t semaphore;   /* the file offset of a USDT probe's semaphore, or 0 */
    const char *obstacle; /* why it cannot be probed, or NULL */
    char *arguments;      /* of a USDT probe, as its note has them */
    Convention convention;
    const char *return_obstacle; /* why a return probe could harm the program, or NULL */
} ProbeSite;

/* Sorted by name, without duplicates. Start from {0}. */
typedef struct ProbeSites {
    ProbeSite *items;
    size_t n;
    Architecture architecture;
} ProbeSites;

/* Adds the functions, or the USDT probes, whose names match the glob. Returns NULL on success.
 * `path` is used only in the failure's text. */
Failure *find_probe_sites(int fd, const char *path, bool usdt, const char *pattern,
                          ProbeSites *sites);
void probe_sites_done(ProbeSites *sites);
