/* SPDX-License-Identifier: MIT */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/duration.h"
#include "perf/probe/debug_file.h"

/* One version of a file that probes are set in. A probe is bound to the inode, so the version is
 * held open: it can still be probed, on a CPU that returns, after its name has gone to another.
 *
 * Any thread may hold references. All but the last two functions are for worker threads. */

/* The most files that one probe is set in. */
#define PROBED_FILES_MAX 64

typedef struct ProbedFile {
    int fd;           /* -1 if it could not be opened */
    Failure *failure; /* why not; such a file is never shared between threads */
    uint64_t device, inode;
    uint64_t stamp;   /* of what stat() tells */
    uint64_t version; /* changes when the file at the path is replaced, rewritten or copied up */
    /* An earlier version of this inode was still probed when this one was opened. The kernel keeps
     * the instruction that a probe displaced for as long as any probe is on that spot, so the old
     * probes have to be closed before new ones are opened. */
    bool rewritten;
    char handle[32]; /* a path that leads to this very inode */

    /* Only on overlayfs, where a copy-up makes the handle lead to another inode. */
    bool is_on_overlay;
    bool is_copy; /* pmud has held the file that it was copied up from */
    void *_Atomic first_page;
    atomic_bool was_copied_up;
    _Atomic pid_t user; /* a target that had it mapped before that, or 0 */

    /* What is sought once for a version, under the lock. The debug file is held too, since an
     * upgrade replaces both. */
    pthread_mutex_t search_lock;
    DebugFile debug;
    bool knows_deleted;
    Strings deleted; /* links to earlier versions that processes had mapped */

    _Atomic usec_t seen_at; /* when a target last had it */
    const char *key;        /* what it is a version of: its path, or a section's name for it */
    unsigned references;
    _Atomic usec_t mapped_at; /* when an old version was last seen in use; NEVER once it was not */
    LIST_ENTRY(ProbedFile) link;
    char path[];
} ProbedFile;

/* The version that is at the path now. NULL when memory runs out. */
ProbedFile *probed_file_open(const char *path);

/* The same for a descriptor, which it takes. The path is only what the file is called. */
ProbedFile *probed_file_adopt(int fd, const char *path, const char *key);

/* References; start from {0}. */
typedef struct ProbedFiles {
    ProbedFile **items;
    size_t n;
} ProbedFiles;

void probed_files_done(ProbedFiles *files);

/* The versions that pmud holds, the newest first. */
int probed_files_of(const char *key, ProbedFiles *ret);

/* When a file is replaced, the processes that run the old one hit only the old probes. This gives
 * the earlier versions that are still in use, the newest first: those that pmud holds, and those
 * that it may see in processes. There may be more than can be probed, up to a limit of its own. */
int probed_file_old_versions(ProbedFile *current, const char *procfs, ProbedFiles *ret);

bool probed_file_is_current(ProbedFile *file);
/* Whether its inode has not been written to since. */
bool probed_file_is_intact(const ProbedFile *file);
/* Whether overlayfs has put a copy in its place. No further probe can be set in it then. */
bool probed_file_was_copied_up(ProbedFile *file);
/* Opens it for reading. Gives -EWOULDBLOCK rather than wait for another process's lease. */
int probed_file_reopen(const ProbedFile *file);
/* Its path in its own root, without links. */
void probed_file_real_path(const ProbedFile *file, char ret[static PATH_MAX]);

/* For an old version. Errs towards yes, if there is no way to tell. */
bool probed_file_is_in_use(ProbedFile *file, const char *procfs);

/* These take NULL. */
ProbedFile *probed_file_ref(ProbedFile *file);
void probed_file_unref(ProbedFile *file);
DEFINE_CLEANUP(ProbedFile, probed_file_unref)
