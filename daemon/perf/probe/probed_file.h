/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"

/* One version of a file that probes are set in. A probe is bound to the inode, so the version is
 * held open: it can still be probed, on a CPU that returns, after its name has gone to another. */

/* Unchanging; one thread at a time holds the references. */
typedef struct ProbedFile {
    unsigned references;
    int fd; /* -1 if it could not be opened */
    Failure *failure;
    uint64_t device, inode;
    uint64_t version; /* see probed_file_version() */
    char handle[32];  /* a path that leads to this very inode */
    char path[];
} ProbedFile;

/* NULL when memory runs out. These three are for worker threads. */
ProbedFile *probed_file_open(const char *path);
/* Changes when the file at the path is replaced or rewritten; 0 if there is none. */
uint64_t probed_file_version(const char *path);
/* Errs towards yes, if there is no way to tell. */
bool probed_file_is_mapped(const ProbedFile *file, const char *procfs);

/* These take NULL. */
ProbedFile *probed_file_ref(ProbedFile *file);
void probed_file_unref(ProbedFile *file);
