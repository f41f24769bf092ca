/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/probe/elf_file.h"

/* A return probe swaps the return address on the stack for one of the kernel's. Whatever reads that
 * address, or returns by it out of turn, goes wrong. This tells from a file's symbols where that
 * can happen. Pure. */

typedef struct HazardousFunction {
    uint64_t address;
    const char *obstacle;
} HazardousFunction;

/* Start from {0}, and show it all symbols. */
typedef struct ReturnHazards {
    bool is_go, unwinds, switches_stacks, is_libc;
    HazardousFunction *functions; /* if it is the C library */
    size_t n_functions;
} ReturnHazards;

int return_hazards_add(ReturnHazards *hazards, const char *name, const GElf_Sym *symbol);
void return_hazards_done(ReturnHazards *hazards);

/* Why the function at a symbol's address must have no return probe, or NULL. Static. */
const char *return_hazard_at(const ReturnHazards *hazards, uint64_t address);
