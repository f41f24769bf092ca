/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/probe/elf_file.h"

/* A return probe swaps the return address on the stack for one of the kernel's. Whatever reads that
 * address, or returns by it out of turn, goes wrong. This tells from a file's symbols where that
 * can happen. Pure. */

typedef struct KnownFunction {
    uint64_t address;
    const char *obstacle; /* NULL if it is known to be safe */
    bool in_any_file;     /* else the name means something only in the C library */
} KnownFunction;

/* Start from {0}, set the first three members, and show it all symbols. */
typedef struct ReturnHazards {
    uint64_t entry;
    bool is_go, has_exception_table;

    bool unwinds, imports_switch, defines_switch;
    bool has_libc, has_main, has_cancel; /* a static program has the first two */
    KnownFunction *functions;
    size_t n_functions;
} ReturnHazards;

int return_hazards_add(ReturnHazards *hazards, const char *name, const GElf_Sym *symbol);
void return_hazards_done(ReturnHazards *hazards);

/* Why the function at a symbol's address must have no return probe, or NULL. Static. */
const char *return_hazard_at(const ReturnHazards *hazards, uint64_t address);
