/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* Where the calls of a kernel function start: at its own symbol, and at those of its clones. */

#define KERNEL_ENTRIES_MAX 64

typedef struct KernelEntry {
    char *symbol;
    uint64_t address; /* 0 unless the symbol alone would be ambiguous */
} KernelEntry;

/* Start from {0}. */
typedef struct KernelEntries {
    KernelEntry items[KERNEL_ENTRIES_MAX];
    size_t n;
    bool is_split; /* callers may have inlined its start, and enter it further on */
} KernelEntries;

/* For a worker thread. Of a name that the kernel does not list, the one entry is that name, for the
 * kernel to judge. */
Failure *find_kernel_entries(const char *procfs, const char *sysfs, const char *name,
                             KernelEntries *ret);
/* The same for a list that has lines as kallsyms or as available_filter_functions has them. It
 * finds no entry for a name that is not there. */
Failure *read_kernel_entries(FILE *list, const char *name, KernelEntries *ret);
void kernel_entries_done(KernelEntries *entries);
