/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/probe/elf_file.h"

/* The separate file that has a stripped one's symbols. For worker threads. */

typedef struct DebugFile {
    int fd; /* -1 if there is none */
    /* It is in pmud's own root, and belongs to root or to the program's owner. Whoever wrote any
     * other could have a probe set amid an instruction of a file that they may not write. */
    bool is_trusted;
} DebugFile;

/* Looks by build ID and by .gnu_debuglink, in pmud's own root and then in `root` unless that is
 * NULL. `path` is the program's own in there, without links. Finding none is no error. */
int debug_file_find(const ElfFile *program, const char *path, const char *root, DebugFile *ret);

/* The functions that a program's own tables for unwinding know. Start from {0}. */
typedef struct FunctionStarts {
    Buffer table;
    uint64_t address;
} FunctionStarts;

int function_starts_read(const ElfFile *program, FunctionStarts *ret);
bool function_starts_contain(const FunctionStarts *starts, uint64_t address);
