/* SPDX-License-Identifier: MIT */
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include "base/text.h"

/* Each path is a printf format. */

/* Reads to the end of the file and appends to `out`. Returns -EFBIG beyond `limit` bytes. */
int read_all(int fd, size_t limit, Buffer *out);
int write_all(int fd, const void *data, size_t length);

/* Returns a descriptor, opened with O_CLOEXEC, or a negative errno. */
int open_path(int flags, const char *format, ...) PRINTF(2);
/* Needs no descriptor, so a lack of them does not pass for a missing file. */
bool path_exists(const char *format, ...) PRINTF(1);

/* Makes 0 of the errors that say that a file, its device or its process is not there any more. */
static inline int unless_gone(int r) {
    return r == -ENOENT || r == -ENOTDIR || r == -ENODEV || r == -ESRCH ? 0 : r;
}

/* Reads a sysfs or procfs file and cuts off trailing white space. The caller frees the text. */
int read_text(char **ret, const char *format, ...) PRINTF(2);
int read_integer(long long *ret, const char *format, ...) PRINTF(2);

/* Calls the visitor for each entry but "." and "..", until it returns a negative errno. */
int visit_directory(const char *path, int (*visit)(const struct dirent *entry, void *userdata),
                    void *userdata);
/* Adds the names in a directory, except "." and "..", and sorts the result. */
int list_directory(Strings *names, const char *format, ...) PRINTF(2);

/* Returns 1 if some process has the file open for writing, else 0; NFS may give 1 wrongly. Fails
 * unless the caller owns the file or has CAP_LEASE. */
int file_has_writer(int fd);
/* Returns 1 if the file is open or mapped other than by `fd`. Fails as file_has_writer() does. */
int file_has_other_user(int fd);

/* Copies the data into a sealed memfd, for another process to read, and returns its descriptor. */
int sealed_file(const char *name, const void *data, size_t length);

/* Raises the soft limit on descriptors as far as it goes, and returns it. */
size_t raise_descriptor_limit(void);
