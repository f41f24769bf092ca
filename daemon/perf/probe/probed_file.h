/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdatomic.h>

#include "base/duration.h"
#include "base/failure.h"

/* One version of a file that probes are set in. A probe is bound to the inode, so the version is
 * held open: it can still be probed, on a CPU that returns, after its name has gone to another.
 *
 * Any thread may hold references. All but the last two functions are for worker threads. */

/* In case it cannot be told when the last process has let go of a version. */
#define OLD_VERSIONS_MAX 8

typedef struct ProbedFile {
    int fd;           /* -1 if it could not be opened */
    Failure *failure; /* why not; such a file is never shared between threads */
    uint64_t device, inode;
    uint64_t version; /* changes when the file at the path is replaced or rewritten */
    /* An earlier version of this inode was still probed when this one was opened. The kernel keeps
     * the instruction that a probe displaced for as long as any probe is on that spot, so the old
     * probes have to be closed before new ones are opened. */
    bool rewritten;
    char handle[32]; /* a path that leads to this very inode */

    unsigned references;
    _Atomic usec_t mapped_at; /* when an old version was last seen in use; NEVER once it was not */
    LIST_ENTRY(ProbedFile) link;
    char path[];
} ProbedFile;

/* The version that is at the path now. NULL when memory runs out. */
ProbedFile *probed_file_open(const char *path);

/* When a file is replaced, the processes that run the old one hit only the old probes. This gives
 * references to the earlier versions that pmud still holds and that are still in use, the newest
 * first, and returns their number. */
size_t probed_file_old_versions(const ProbedFile *current, const char *procfs,
                                ProbedFile *ret[static OLD_VERSIONS_MAX]);

bool probed_file_is_current(const ProbedFile *file);

/* For an old version. Errs towards yes, if there is no way to tell. */
bool probed_file_is_in_use(ProbedFile *file, const char *procfs);

/* These take NULL. */
ProbedFile *probed_file_ref(ProbedFile *file);
void probed_file_unref(ProbedFile *file);
DEFINE_CLEANUP(ProbedFile, probed_file_unref)
