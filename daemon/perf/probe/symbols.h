/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/probe/go_table.h"
#include "perf/probe/returns.h"
#include "perf/probe/sites.h"

/* All that names a file's functions: its symbols, its debug file, and Go's table. For worker
 * threads. */

typedef struct Function {
    const char *symbol;
    uint64_t address;
    uint64_t probed; /* the address of an instruction that each call passes once */
    bool is_go;
    Convention convention;
    const char *obstacle;
} Function;

/* Start from {0}. */
typedef struct Symbols {
    const ElfFile *file;
    ElfFile debug;
    bool debug_is_trusted;
    FunctionStarts starts; /* unless it is */
    Buffer go_data;
    GoTable go;       /* without functions, unless it could be read */
    bool names_by_go; /* there is no table of symbols, so Go's stands in */
    bool is_stripped;
    ReturnHazards hazards;
} Symbols;

int symbols_read(Symbols *symbols, const ElfFile *file, const SiteQuery *query);
void symbols_done(Symbols *symbols);

/* Calls the visitor until it returns a negative errno. A function may come more than once. */
int symbols_visit(const Symbols *symbols, int (*visit)(const Function *function, void *userdata),
                  void *userdata);
