/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/file.h"

/* Files as another process sees them. For worker threads. */

/* Opens a regular file with O_PATH. Neither links nor ".." lead out of the root, which is a path
 * such as /proc/PID/root. Returns the descriptor, or a negative errno. */
int open_in_root(const char *root, const char *path);

/* Once a process's main thread has ended, procfs shows its files only under the number of another
 * thread. Returns the number to use. */
pid_t find_live_thread(const char *procfs, pid_t pid);

typedef struct Mapping {
    const char *path; /* in the process's own root */
    bool is_deleted;
    const char *link; /* leads to the very file, for as long as it is mapped */
} Mapping;

/* Calls the visitor for the code that a process has mapped from files, until it returns a negative
 * errno. Takes CAP_SYS_PTRACE, unless the process is the caller's user's and no more privileged. */
int visit_mapped_code(const char *procfs, pid_t pid,
                      int (*visit)(const Mapping *mapping, void *userdata), void *userdata);

bool is_on_overlay(int fd);

/* A descriptor on overlayfs leads to the copy once its file has been copied up, but a mapping stays
 * with the file that it was made of. NULL on failure. Never read the page: the file may shrink. */
void *map_first_page(int handle);
void unmap_first_page(void *page);
/* Whether the file starts with this very page of memory; negative if the kernel does not tell. */
int file_starts_with_page(int handle, const void *page);

/* Whether a probe in one of two open files is a probe in the other too. Containers of one image
 * share its files, though each one's overlayfs shows them on a device of its own. */
bool files_share_code(int a, int b);
