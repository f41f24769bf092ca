/* SPDX-License-Identifier: MIT */
#include "ipc/snapshot.h"

#include <sys/mman.h>

size_t layout_size(SnapshotHeader header) {
    return sizeof(header) + header.n_families * sizeof(SnapshotFamily) +
           header.n_values * sizeof(SnapshotValue) + header.n_bins * sizeof(uint64_t) +
           header.n_series * sizeof(usec_t) +
           ((size_t)header.n_series + header.n_label_sets) * sizeof(uint32_t) + header.strings_size;
}

int layout_map(int fd, bool writable, Layout *ret) {
    Layout layout = {0};

    if (pread(fd, &layout.header, sizeof(layout.header), 0) != sizeof(layout.header))
        return -EIO;
    layout.size = layout_size(layout.header);

    /* A reader maps privately, which older kernels require of a sealed file. As it never writes,
     * it goes on seeing the writer's pages. */
    layout.memory = mmap(NULL, layout.size, PROT_READ | (writable ? PROT_WRITE : 0),
                         writable ? MAP_SHARED : MAP_PRIVATE, fd, 0);
    if (layout.memory == MAP_FAILED)
        return -errno;

    layout.families = (void *)((SnapshotHeader *)layout.memory + 1);
    layout.values = (void *)(layout.families + layout.header.n_families);
    layout.bins = (void *)(layout.values + layout.header.n_values);
    layout.starts = layout.bins + layout.header.n_bins;
    layout.series = (void *)(layout.starts + layout.header.n_series);
    layout.label_sets = layout.series + layout.header.n_series;
    layout.strings = (void *)(layout.label_sets + layout.header.n_label_sets);
    *ret = layout;
    return 0;
}

void layout_unmap(Layout *layout) {
    if (layout->memory)
        (void)munmap(layout->memory, layout->size);
    *layout = (Layout){0};
}
