/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* Finds the places to probe in a program or a shared library. For worker threads. */

typedef struct ProbeSite {
    char *name;           /* SYMBOL, or PROVIDER:NAME */
    uint64_t offset;      /* in the file, as the kernel wants it */
    uint64_t semaphore;   /* likewise; 0 if there is none */
    const char *obstacle; /* why it cannot be probed; else NULL */
} ProbeSite;

/* Sorted by name, and each place once. Start from {0}. */
typedef struct ProbeSites {
    ProbeSite *items;
    size_t n;
} ProbeSites;

/* Adds the functions, or the USDT probes, whose name matches the glob. NULL on success. `path` is
 * for the failure's text. */
Failure *find_probe_sites(int fd, const char *path, bool usdt, const char *pattern,
                          ProbeSites *sites);
void probe_sites_done(ProbeSites *sites);
