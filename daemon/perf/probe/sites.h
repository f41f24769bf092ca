/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/probe/debug_file.h"

/* The places to probe in one program or shared library. */

typedef struct ProbeSite {
    char *name;           /* SYMBOL, or PROVIDER:NAME */
    uint64_t offset;      /* of the instruction, in the file */
    const char *obstacle; /* why it cannot be probed, or NULL */

    /* Of a USDT probe. */
    uint64_t semaphore; /* its offset in the file, or 0 */
    char *arguments;    /* as the note has them */

    /* Of a function. */
    Convention convention;
    const char *return_obstacle; /* why a return probe could harm the program, or NULL */
    bool is_split;               /* callers may have inlined its start, and enter it further on */
    char *folded;                /* some other functions that have its address, or NULL */
} ProbeSite;

/* Sorted by name, with one site for each name and offset. Start from {0}. */
typedef struct ProbeSites {
    ProbeSite *items;
    size_t n;
    Architecture architecture;
    bool is_stripped; /* it has only the functions that it exports */
} ProbeSites;

typedef struct SiteQuery {
    const char *name;
    bool is_glob;
    bool is_listing; /* each function is to have one name, the one that people know */
    /* Where the debug file is kept once it is found, and the arguments of debug_file_find().
     * Without the first, none is sought. */
    DebugFile *debug;
    const char *path, *root;
} SiteQuery;

static inline bool site_query_matches(const SiteQuery *query, const char *name) {
    return name && (query->is_glob ? glob_matches(query->name, name) : streq(query->name, name));
}

/* These fill in the sites, whatever they return. For worker threads. */
int find_usdt_sites(const ElfFile *file, const SiteQuery *query, ProbeSites *sites);
/* Gives -ELIBACC if nothing is found, and the name may be one of C++ that cannot be read. */
int find_function_sites(const ElfFile *file, const SiteQuery *query, ProbeSites *sites);

/* For those two. The site gets the offset of the address; NULL when memory runs out. */
ProbeSite *probe_sites_add(ProbeSites *sites, const ElfFile *file, const char *name,
                           uint64_t address);
void probe_sites_sort(ProbeSites *sites);

/* How many sites from the i-th on have its name. */
size_t probe_sites_run(const ProbeSites *sites, size_t i);
void probe_sites_done(ProbeSites *sites);
