/* SPDX-License-Identifier: MIT */
#include "perf/charging/cgroup_feed.h"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "base/file.h"
#include "perf/counting/syscall.h"
#include "targets/cgroups.h"

/* For all CPUs together, and for one. */
#define RINGS_SIZE ((size_t)2 << 20)
#define RING_SIZE_MAX ((size_t)128 << 10)

typedef struct CgroupRecord {
    struct perf_event_header header;
    uint64_t id;
    char path[PATH_MAX + 8];
} CgroupRecord;

int cgroup_ring_open(CgroupRing *ring, int cpu, size_t n_cpus) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = MAX(page, 8192);
    AUTO_CLOSE int fd = perf_open_cgroup_records(cpu);

    while (2 * size <= MIN(RINGS_SIZE / n_cpus, RING_SIZE_MAX))
        size *= 2;
    if (fd < 0)
        return fd;

    void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ring = (CgroupRing){memory, page + size};
    return 0;
}

static void copy_out(const struct perf_event_mmap_page *page, uint64_t position, void *to,
                     size_t size) {
    const char *data = (const char *)page + page->data_offset;
    size_t start = position % page->data_size, first = MIN(size, page->data_size - start);

    memcpy(mempcpy(to, data + start, first), data, size - first);
}

void cgroup_ring_read(const CgroupRing *ring, CgroupHandler handler, void *userdata) {
    struct perf_event_mmap_page *page = ring->page;
    CgroupRecord record;

    if (!page)
        return;
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = page->data_tail; tail < head; tail += record.header.size) {
        copy_out(page, tail, &record, sizeof(record.header));
        if (record.header.type != PERF_RECORD_CGROUP || record.header.size > sizeof(record))
            continue;
        copy_out(page, tail, &record, record.header.size);
        handler(record.id, record.path, userdata);
    }
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);
}

void cgroup_ring_close(CgroupRing *ring) {
    if (ring->page)
        (void)munmap(ring->page, ring->size);
    *ring = (CgroupRing){0};
}

typedef struct Walk {
    CgroupRoot root; /* its path grows and shrinks with the walk */
    size_t root_length;
    CgroupHandler handler;
    void *userdata;
} Walk;

static int on_entry(const struct dirent *entry, void *userdata) {
    Walk *walk = userdata;
    char *path = walk->root.path;
    size_t length = strlen(path);

    if (entry->d_type != DT_DIR || length + strlen(entry->d_name) + 2 > PATH_MAX)
        return 0;
    (void)stpcpy(stpcpy(path + length, "/"), entry->d_name);
    walk->handler(entry->d_ino, path + walk->root_length, walk->userdata);
    int r = visit_directory(path, on_entry, walk);
    path[length] = '\0';
    return r == -EACCES ? 0 : unless_gone(r);
}

/* A cgroup's ID is its directory's inode. */
int visit_all_cgroups(const char *sysfs, CgroupHandler handler, void *userdata) {
    Walk walk = {.handler = handler, .userdata = userdata};

    int r = find_cgroup_root(sysfs, true, &walk.root);
    if (r < 0)
        return r;
    walk.root_length = strlen(walk.root.path);
    handler(walk.root.inode, "/", userdata);
    return visit_directory(walk.root.path, on_entry, &walk);
}
