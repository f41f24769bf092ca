/* SPDX-License-Identifier: MIT */
#include "perf/probe/roots.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include "targets/tasks.h"

#define LINKS_MAX 16
#define DELETED " (deleted)"
#define PAGE_FRAME_MASK ((UINT64_C(1) << 55) - 1)

/* Opens the path, which starts with a slash. At a link or a "..", it rewrites the path and gives
 * -EAGAIN. */
static int walk(const char *root, char path[static PATH_MAX]) {
    AUTO_CLOSE int fd = open_path(O_PATH | O_DIRECTORY, "%s", root);
    char name[NAME_MAX + 1], target[PATH_MAX], rewritten[PATH_MAX];
    size_t parent = 0, at = 0;

    while (fd >= 0 && path[at]) {
        size_t start = at + strspn(path + at, "/"), end = start + strcspn(path + start, "/");
        (void)snprintf(name, sizeof(name), "%.*s", (int)(end - start), path + start);
        bool stays = !name[0] || streq(name, "."), ascends = streq(name, "..");
        ssize_t n = stays || ascends ? 0 : readlinkat(fd, name, target, sizeof(target));

        if (n >= 0) {
            size_t kept = ascends ? parent : n > 0 && target[0] == '/' ? 0 : at;
            if (snprintf(rewritten, sizeof(rewritten), "%.*s%s%.*s%s", (int)kept, path,
                         n > 0 ? "/" : "", (int)n, target, path + end) >= PATH_MAX)
                return -ENAMETOOLONG;
            (void)stpcpy(path, rewritten);
            return -EAGAIN;
        }
        int next = openat(fd, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        if (next < 0)
            return -errno;
        closep(&fd);
        fd = next;
        parent = at;
        at = end;
    }
    return TAKE_FD(fd);
}

/* The shipped unit forbids openat2(), which would do this. */
int open_in_root(const char *root, const char *path) {
    char rest[PATH_MAX];
    struct stat st;

    if (snprintf(rest, sizeof(rest), "/%s", path) >= PATH_MAX)
        return -ENAMETOOLONG;
    for (int i = 0; i < 4 * LINKS_MAX; i++) {
        AUTO_CLOSE int fd = walk(root, rest);

        if (fd >= 0 && (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode)))
            return -ENOENT;
        if (fd != -EAGAIN)
            return TAKE_FD(fd);
    }
    return -ELOOP;
}

static bool has_ended(const char *procfs, pid_t thread) {
    char link[PATH_MAX], first;

    (void)snprintf(link, sizeof(link), "%s/%d/root", procfs, thread);
    return readlink(link, &first, 1) < 0 && errno == ENOENT;
}

pid_t find_live_thread(const char *procfs, pid_t pid) {
    CLEANUP(task_ids_done) TaskIds threads = {0};
    char subdirectory[32];

    (void)snprintf(subdirectory, sizeof(subdirectory), "%d/task", pid);
    if (has_ended(procfs, pid) && task_ids_read(&threads, procfs, subdirectory) >= 0)
        FOREACH(thread, threads.items, threads.n)
            if (!has_ended(procfs, *thread))
                return *thread;
    return pid;
}

DEFINE_CLEANUP(FILE, fclose)

int visit_mapped_code(const char *procfs, pid_t pid,
                      int (*visit)(const Mapping *mapping, void *userdata), void *userdata) {
    char link[PATH_MAX];
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    int r = 0;

    (void)snprintf(link, sizeof(link), "%s/%d/maps", procfs, pid);
    CLEANUP(fclosep) FILE *maps = fopen(link, "re");
    if (!maps)
        return -errno;
    while (r >= 0 && getline(&line, &size, maps) > 0) {
        char *path = strchr(line, '/'), *rest;
        unsigned long long start = strtoull(line, &rest, 16);
        unsigned long long end = *rest == '-' ? strtoull(rest + 1, &rest, 16) : 0;

        if (!path || path - rest < 4 || rest[3] != 'x')
            continue;
        path[strcspn(path, "\n")] = '\0';

        Mapping mapping = {path, endswith(path, DELETED), link};
        if (mapping.is_deleted)
            path[strlen(path) - strlen(DELETED)] = '\0';
        (void)snprintf(link, sizeof(link), "%s/%d/map_files/%llx-%llx", procfs, pid, start, end);
        r = visit(&mapping, userdata);
    }
    return r < 0 || feof(maps) ? r : -errno;
}

bool is_on_overlay(int fd) {
    struct statfs fs;

    return fstatfs(fd, &fs) >= 0 && fs.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* Shared, since a probe in a private mapping would give it a page of its own. */
void *map_first_page(int handle) {
    AUTO_CLOSE int fd = open_path(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", handle);
    void *page = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);

    return page == MAP_FAILED ? NULL : page;
}

void unmap_first_page(void *page) {
    if (page)
        (void)munmap(page, 1);
}

/* The kernel reads a byte to bring the page in, since it gets an error where pmud would get SIGBUS.
 * Returns 0 if the frame is not known. */
static uint64_t frame_of(int pagemap, int sink, const void *page) {
    uint64_t entry, index = (uintptr_t)page / (uintptr_t)sysconf(_SC_PAGESIZE);

    if (write(sink, page, 1) != 1 ||
        pread(pagemap, &entry, sizeof(entry), (off_t)(index * sizeof(entry))) != sizeof(entry))
        return 0;
    return entry >> 63 ? entry & PAGE_FRAME_MASK : 0;
}

int file_starts_with_page(int handle, const void *page) {
    AUTO_CLOSE int pagemap = open_path(O_RDONLY, "/proc/self/pagemap");
    int ends[2];

    if (!page || pagemap < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -ENODATA;

    void *other = map_first_page(handle);
    uint64_t before = frame_of(pagemap, ends[1], page);
    uint64_t frame = other ? frame_of(pagemap, ends[1], other) : 0;
    /* The kernel may move a page at any time. */
    bool is_known = before != 0 && frame != 0 &&
                    (frame == before || frame_of(pagemap, ends[1], page) == before);

    unmap_first_page(other);
    closep(&ends[0]);
    closep(&ends[1]);
    return is_known ? frame == before : -ENODATA;
}

bool files_share_code(int a, int b) {
    struct stat x, y;

    if (fstat(a, &x) < 0 || fstat(b, &y) < 0 || x.st_size != y.st_size)
        return false;
    if (!is_on_overlay(a) && !is_on_overlay(b))
        return x.st_dev == y.st_dev && x.st_ino == y.st_ino;

    void *page = map_first_page(a);
    int r = file_starts_with_page(b, page);

    unmap_first_page(page);
    /* overlayfs may put the layer in the upper half of the number. */
    return r >= 0
               ? r
               : (uint32_t)x.st_ino == (uint32_t)y.st_ino && x.st_ctim.tv_sec == y.st_ctim.tv_sec &&
                     x.st_ctim.tv_nsec == y.st_ctim.tv_nsec;
}
