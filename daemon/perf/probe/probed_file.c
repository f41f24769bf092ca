/* SPDX-License-Identifier: MIT */
#include "perf/probe/probed_file.h"

#include <linux/magic.h>
#include <pthread.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "targets/tasks.h"

/* Reading every process's maps is slow, and an unused old probe costs only descriptors. */
#define MAPS_INTERVAL (10 * SECOND)

/* The versions that are open, the newest first. The lock guards the list and all references. */
static LIST_HEAD(, ProbedFile) versions;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t version_of(const struct stat *st) {
    const uint64_t marks[] = {st->st_dev, st->st_ino, (uint64_t)st->st_size,
                              (uint64_t)st->st_mtim.tv_sec, (uint64_t)st->st_mtim.tv_nsec};

    return hash_bytes(1, marks, sizeof(marks));
}

bool probed_file_is_current(const ProbedFile *file) {
    struct stat st;

    return file->version == (stat(file->path, &st) < 0 ? 0 : version_of(&st));
}

/* O_PATH, since merely opening a device or a FIFO has effects. */
static Failure *open_version(ProbedFile *file) {
    AUTO_CLOSE int fd = open_path(O_PATH, "%s", file->path);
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

static bool same_inode(const ProbedFile *a, const ProbedFile *b) {
    return a->fd >= 0 && b->fd >= 0 && a->device == b->device && a->inode == b->inode;
}

/* Returns the file, or a reference to the same version if that is open already. */
static ProbedFile *register_version(ProbedFile *file) {
    ProbedFile *other;

    pthread_mutex_lock(&lock);
    LIST_FOREACH(other, &versions, link) {
        if (other->version == file->version && streq(other->path, file->path))
            break;
        file->rewritten |= same_inode(other, file) && other->version != file->version;
    }
    if (other) {
        other->references++;
        other->mapped_at = 0;
    } else
        LIST_INSERT_HEAD(&versions, file, link);
    pthread_mutex_unlock(&lock);
    return other ? other : file;
}

ProbedFile *probed_file_open(const char *path) {
    size_t size = strlen(path) + 1;
    ProbedFile *file = malloc(sizeof(ProbedFile) + size);

    if (!file)
        return NULL;
    *file = (ProbedFile){.references = 1, .fd = -1};
    memcpy(file->path, path, size);
    file->failure = open_version(file);
    if (file->failure)
        return file;

    ProbedFile *same = register_version(file);
    if (same != file) {
        closep(&file->fd);
        free(file);
    }
    return same;
}

/* A lease tells most surely, but misses mappings on overlayfs, and not everyone may ask for one.
 * maps is searched by inode alone, since on btrfs its device number is not that of stat(). */
static bool is_mapped(const ProbedFile *file, const char *procfs) {
    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s", file->handle);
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
        int r = read_text(&maps, "%s/%d/maps", procfs, *pid);
        if (r >= 0 ? strstr(maps, column) != NULL : r != -ENOENT && r != -ESRCH && used < 0)
            return true;
    }
    return false;
}

bool probed_file_is_in_use(ProbedFile *file, const char *procfs) {
    usec_t seen_at = file->mapped_at, now = now_usec();

    if (seen_at == 0 || (seen_at != NEVER && now >= seen_at + MAPS_INTERVAL))
        file->mapped_at = is_mapped(file, procfs) ? now : NEVER;
    return file->mapped_at != NEVER;
}

static bool has_inode(ProbedFile *const *files, size_t n, const ProbedFile *wanted) {
    FOREACH(file, files, n)
        if (same_inode(*file, wanted))
            return true;
    return false;
}

size_t probed_file_old_versions(const ProbedFile *current, const char *procfs,
                                ProbedFile *ret[static OLD_VERSIONS_MAX]) {
    size_t n = 0, n_in_use = 0;

    pthread_mutex_lock(&lock);
    LIST_EACH(file, &versions, link)
        if (n < OLD_VERSIONS_MAX && streq(file->path, current->path) && file->mapped_at != NEVER &&
            !same_inode(file, current) && !has_inode(ret, n, file)) {
            file->references++;
            ret[n++] = file;
        }
    pthread_mutex_unlock(&lock);

    for (size_t i = 0; i < n; i++)
        if (probed_file_is_in_use(ret[i], procfs))
            ret[n_in_use++] = ret[i];
        else
            probed_file_unref(ret[i]);
    return n_in_use;
}

ProbedFile *probed_file_ref(ProbedFile *file) {
    if (!file)
        return NULL;
    pthread_mutex_lock(&lock);
    file->references++;
    pthread_mutex_unlock(&lock);
    return file;
}

void probed_file_unref(ProbedFile *file) {
    if (!file)
        return;
    pthread_mutex_lock(&lock);
    bool is_last = --file->references == 0;
    if (is_last && !file->failure)
        LIST_REMOVE(file, link);
    pthread_mutex_unlock(&lock);
    if (!is_last)
        return;
    closep(&file->fd);
    failure_unref(file->failure);
    free(file);
}
