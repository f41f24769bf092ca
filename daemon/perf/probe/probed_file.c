/* SPDX-License-Identifier: MIT */
#include "perf/probe/probed_file.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "perf/probe/roots.h"
#include "targets/tasks.h"

/* Reading every process's maps is slow, and an unused old probe costs only descriptors. */
#define MAPS_INTERVAL (10 * SECOND)
/* In case it cannot be told when the last process has let go of a version. */
#define OLD_VERSIONS_MAX 256

/* The versions that are open, the newest first. The lock guards the list and all references. */
static LIST_HEAD(, ProbedFile) versions;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static uint64_t stamp_of(const struct stat *st) {
    const uint64_t marks[] = {st->st_dev, st->st_ino, (uint64_t)st->st_size,
                              (uint64_t)st->st_mtim.tv_sec, (uint64_t)st->st_mtim.tv_nsec};

    return hash_bytes(1, marks, sizeof(marks));
}

/* A lease may prevent the mapping, so each use tries again. */
static void *hold_first_page(ProbedFile *file) {
    void *none = NULL,
         *page = file->is_on_overlay && !file->first_page ? map_first_page(file->fd) : NULL;

    if (page && !atomic_compare_exchange_strong(&file->first_page, &none, page))
        unmap_first_page(page);
    return file->first_page;
}

bool probed_file_was_copied_up(ProbedFile *file) {
    const void *page = hold_first_page(file);

    if (page && !file->was_copied_up && file_starts_with_page(file->fd, page) == 0)
        file->was_copied_up = true;
    return file->was_copied_up;
}

bool probed_file_is_current(ProbedFile *file) {
    struct stat st;

    return file->stamp == (stat(file->path, &st) < 0 ? 0 : stamp_of(&st)) &&
           !probed_file_was_copied_up(file);
}

bool probed_file_is_intact(const ProbedFile *file) {
    struct stat st;

    return fstat(file->fd, &st) >= 0 && stamp_of(&st) == file->stamp;
}

int probed_file_reopen(const ProbedFile *file) {
    return open_path(O_RDONLY | O_NONBLOCK, "%s", file->handle);
}

void probed_file_real_path(const ProbedFile *file, char ret[static PATH_MAX]) {
    ssize_t n = readlink(file->handle, ret, PATH_MAX - 1);

    ret[MAX(n, 0)] = '\0';
}

/* Takes the descriptor, or the error in its place. */
static Failure *open_version(ProbedFile *file, int handle) {
    AUTO_CLOSE int fd = handle;
    struct stat st;

    if (fd == -ENOENT)
        return failure_new(REASON_NOT_FOUND, fd,
                           "check the path; the systemd unit hides /tmp and /var/tmp",
                           "%s does not exist", file->path);
    if (fd < 0 || fstat(fd, &st) < 0)
        return failure_from_errno(fd < 0 ? fd : errno, "%s", file->path);
    file->version = file->stamp = stamp_of(&st);
    if (!S_ISREG(st.st_mode))
        return failure_new(REASON_INVALID, 0, "name a program or a library",
                           "%s is not a regular file", file->path);
    file->device = st.st_dev;
    file->inode = st.st_ino;
    (void)snprintf(file->handle, sizeof(file->handle), "/proc/self/fd/%d", fd);
    file->is_on_overlay = is_on_overlay(fd);
    file->fd = TAKE_FD(fd);
    (void)hold_first_page(file);
    return NULL;
}

static bool same_inode(const ProbedFile *a, const ProbedFile *b) {
    return a->fd >= 0 && b->fd >= 0 && a->device == b->device && a->inode == b->inode;
}

/* stat() tells the same of a copy as of its original, so the copy takes its version from the newest
 * original that pmud holds. */
static int tell_from_original(ProbedFile *file) {
    CLEANUP(probed_files_done) ProbedFiles held = {0};

    int r = file->is_on_overlay ? probed_files_of(file->key, &held) : 0;
    FOREACH(other, held.items, held.n)
        if (same_inode(*other, file) && probed_file_was_copied_up(*other)) {
            file->version = hash_bytes(file->stamp, &(*other)->version, sizeof(file->version));
            file->is_copy = true;
            break;
        }
    return r;
}

/* Returns the file, or a reference to the same version if that is open already. */
static ProbedFile *register_version(ProbedFile *file) {
    ProbedFile *other;

    pthread_mutex_lock(&lock);
    LIST_FOREACH(other, &versions, link) {
        if (other->was_copied_up)
            continue;
        if (other->stamp == file->stamp && streq(other->key, file->key))
            break;
        file->rewritten |= same_inode(other, file) && other->stamp != file->stamp;
    }
    if (other) {
        other->references++;
        other->mapped_at = 0;
    } else
        LIST_INSERT_HEAD(&versions, file, link);
    pthread_mutex_unlock(&lock);
    return other ? other : file;
}

static void probed_file_free(ProbedFile *file) {
    unmap_first_page(file->first_page);
    closep(&file->fd);
    closep(&file->debug.fd);
    strings_done(&file->deleted);
    pthread_mutex_destroy(&file->search_lock);
    failure_unref(file->failure);
    free(file);
}

ProbedFile *probed_file_adopt(int fd, const char *path, const char *key) {
    ProbedFile *file = malloc(sizeof(ProbedFile) + strlen(path) + strlen(key) + 2);

    if (!file) {
        closep(&fd);
        return NULL;
    }
    *file = (ProbedFile){.references = 1, .fd = -1, .debug.fd = -1};
    char *own_key = stpcpy(file->path, path) + 1;
    (void)stpcpy(own_key, key);
    file->key = own_key;
    pthread_mutex_init(&file->search_lock, NULL);
    file->failure = open_version(file, fd);
    if (file->failure)
        return file;

    ProbedFile *same = tell_from_original(file) < 0 ? NULL : register_version(file);
    if (same != file)
        probed_file_free(file);
    return same;
}

/* O_PATH, since merely opening a device or a FIFO has effects. */
ProbedFile *probed_file_open(const char *path) {
    return probed_file_adopt(open_path(O_PATH, "%s", path), path, path);
}

/* A lease tells most surely, but misses mappings on overlayfs, and not everyone may ask for one.
 * maps is searched by inode alone, since on btrfs its device number is not that of stat(). */
static bool is_mapped(const ProbedFile *file, const char *procfs) {
    AUTO_CLOSE int fd = probed_file_reopen(file);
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
        /* pmud itself may have the first page mapped. */
        if (*pid == getpid())
            continue;
        int r = read_text(&maps, "%s/%d/maps", procfs, find_live_thread(procfs, *pid));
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

void probed_files_done(ProbedFiles *files) {
    FOREACH(file, files->items, files->n)
        probed_file_unref(*file);
    free(files->items);
    *files = (ProbedFiles){0};
}

int probed_files_of(const char *key, ProbedFiles *ret) {
    int r = 0;

    pthread_mutex_lock(&lock);
    LIST_EACH(file, &versions, link) {
        if (!streq(file->key, key))
            continue;
        ProbedFile **slot = APPEND(ret->items, ret->n);
        if (!slot) {
            r = -ENOMEM;
            break;
        }
        file->references++;
        *slot = file;
    }
    pthread_mutex_unlock(&lock);
    return r;
}

typedef struct DeletedSearch {
    ProbedFile *current;
    char path[PATH_MAX];
} DeletedSearch;

/* A file of the same path on another device is some container's. */
static int note_deleted(const Mapping *mapping, void *userdata) {
    DeletedSearch *search = userdata;
    Strings *links = &search->current->deleted;
    struct stat st, other;

    if (!mapping->is_deleted || links->n == OLD_VERSIONS_MAX ||
        !streq(mapping->path, search->path) || stat(mapping->link, &st) < 0 ||
        st.st_dev != search->current->device)
        return 0;
    FOREACH(link, links->items, links->n)
        if (stat(*link, &other) >= 0 && other.st_ino == st.st_ino)
            return 0;
    return strings_add(links, mapping->link);
}

static int find_deleted(ProbedFile *current, const char *procfs) {
    CLEANUP(task_ids_done) TaskIds pids = {0};
    DeletedSearch search = {current};

    probed_file_real_path(current, search.path);
    int r = task_ids_read(&pids, procfs, "");
    for (size_t i = 0; r != -ENOMEM && i < pids.n; i++)
        r = visit_mapped_code(procfs, find_live_thread(procfs, pids.items[i]), note_deleted,
                              &search);
    current->knows_deleted = r != -ENOMEM;
    return r == -ENOMEM ? r : 0;
}

/* The versions that went before pmud saw them: before it started, or between two of its looks. */
static int adopt_deleted(ProbedFile *current, const char *procfs, ProbedFiles *ret) {
    char target[PATH_MAX], path[PATH_MAX];

    pthread_mutex_lock(&current->search_lock);
    int r = current->knows_deleted ? 0 : find_deleted(current, procfs);
    pthread_mutex_unlock(&current->search_lock);

    probed_file_real_path(current, path);
    FOREACH(link, current->deleted.items, r < 0 ? 0 : current->deleted.n) {
        /* By now the link may be of another process. */
        ssize_t n = readlink(*link, target, sizeof(target) - 1);
        target[MAX(n, 0)] = '\0';
        const char *rest = startswith(target, path);
        int fd = rest && *rest == ' ' ? open_path(O_PATH, "%s", *link) : -ENOENT;
        if (fd < 0)
            continue;

        CLEANUP(probed_file_unrefp)
        ProbedFile *file = probed_file_adopt(fd, current->path, current->key);
        ProbedFile **slot = file ? APPEND(ret->items, ret->n) : NULL;
        if (!slot)
            return -ENOMEM;
        *slot = TAKE_PTR(file);
    }
    return r;
}

int probed_file_old_versions(ProbedFile *current, const char *procfs, ProbedFiles *ret) {
    CLEANUP(probed_files_done) ProbedFiles adopted = {0};
    size_t kept = 0;

    int r = current->failure ? 0 : adopt_deleted(current, procfs, &adopted);
    if (r >= 0)
        r = probed_files_of(current->key, ret);
    FOREACH(file, ret->items, ret->n)
        if (kept < OLD_VERSIONS_MAX && !same_inode(*file, current) &&
            !probed_file_was_copied_up(*file) && !has_inode(ret->items, kept, *file) &&
            probed_file_is_in_use(*file, procfs))
            ret->items[kept++] = *file;
        else
            probed_file_unref(*file);
    ret->n = kept;
    return r;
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
    if (is_last)
        probed_file_free(file);
}
