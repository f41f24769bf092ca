/* SPDX-License-Identifier: MIT */
#include "perf/probe/probed_file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "targets/tasks.h"

static uint64_t version_of(const struct stat *st) {
    const uint64_t marks[] = {st->st_dev, st->st_ino, (uint64_t)st->st_size,
                              (uint64_t)st->st_mtim.tv_sec, (uint64_t)st->st_mtim.tv_nsec};

    return hash_bytes(1, marks, sizeof(marks));
}

uint64_t probed_file_version(const char *path) {
    struct stat st;

    return stat(path, &st) < 0 ? 0 : version_of(&st);
}

/* O_PATH, since merely opening a device or a FIFO has effects. */
static Failure *open_version(ProbedFile *file) {
    AUTO_CLOSE int fd = open_path(AT_FDCWD, O_PATH, "%s", file->path);
    struct stat st;

    if (fd == -ENOENT)
        return failure_new(REASON_NOT_FOUND, fd,
                           "check the path; the systemd unit hides /tmp and /var/tmp",
                           "%s does not exist", file->path);
    if (fd < 0 || fstat(fd, &st) < 0)
        return failure_from_errno(fd < 0 ? fd : errno, "%s", file->path);
    file->version = version_of(&st);
    if (!S_ISREG(st.st_mode))
        return failure_new(REASON_INVALID, 0, "name a program or a library",
                           "%s is not a regular file", file->path);
    file->device = st.st_dev;
    file->inode = st.st_ino;
    (void)snprintf(file->handle, sizeof(file->handle), "/proc/self/fd/%d", fd);
    file->fd = TAKE_FD(fd);
    return NULL;
}

ProbedFile *probed_file_open(const char *path) {
    size_t size = strlen(path) + 1;
    ProbedFile *file = malloc(sizeof(ProbedFile) + size);

    if (!file)
        return NULL;
    *file = (ProbedFile){.references = 1, .fd = -1};
    memcpy(file->path, path, size);
    file->failure = open_version(file);
    return file;
}

/* A lease tells most surely, but misses mappings on overlayfs, and not everyone may ask for one.
 * maps is searched by inode alone, since on btrfs it has another device number than stat() gives.
 */
bool probed_file_is_mapped(const ProbedFile *file, const char *procfs) {
    AUTO_CLOSE int fd = open_path(AT_FDCWD, O_RDONLY, "%s", file->handle);
    int used = fd < 0 ? fd : file_has_other_user(fd);
    CLEANUP(task_ids_done) TaskIds pids = {0};
    struct statfs fs;
    char column[32];

    if (used == 0 && (fstatfs(fd, &fs) < 0 || fs.f_type == OVERLAYFS_SUPER_MAGIC))
        used = -EOPNOTSUPP;

    closep(&fd);
    (void)snprintf(column, sizeof(column), " %ju ", (uintmax_t)file->inode);
    if (used > 0 || task_ids_read(&pids, procfs, "") < 0)
        return true;
    FOREACH(pid, pids.items, pids.n) {
        AUTO_FREE char *maps = NULL;
        int r = read_text(AT_FDCWD, &maps, "%s/%d/maps", procfs, *pid);
        if (r >= 0 ? strstr(maps, column) != NULL : r != -ENOENT && r != -ESRCH && used < 0)
            return true;
    }
    return false;
}

ProbedFile *probed_file_ref(ProbedFile *file) {
    if (file)
        file->references++;
    return file;
}

void probed_file_unref(ProbedFile *file) {
    if (!file || --file->references > 0)
        return;
    closep(&file->fd);
    failure_unref(file->failure);
    free(file);
}
