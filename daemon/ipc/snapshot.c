/* SPDX-License-Identifier: MIT */
#include "ipc/snapshot.h"

#include <sys/mman.h>
#include <sys/stat.h>

size_t layout_size(SnapshotHeader header) {
    return sizeof(header) + header.n_families * sizeof(SnapshotFamily) +
           header.n_values * sizeof(SnapshotValue) + header.n_bins * sizeof(uint64_t) +
           header.n_series * sizeof(usec_t) +
           ((size_t)header.n_series + header.n_label_sets) * sizeof(uint32_t) + header.strings_size;
}

int layout_map(int fd, bool writable, Layout *ret) {
    Layout layout = {0};
    struct stat st;

    if (fstat(fd, &st) < 0)
        return -errno;
    if (pread(fd, &layout.header, sizeof(layout.header), 0) != sizeof(layout.header))
        return -EIO;
    layout.size = layout_size(layout.header);
    if (layout.header.strings_size > UINT32_MAX || (uint64_t)st.st_size != layout.size)
        return -EBADMSG;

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

/* A row goes on in steps of so many texts, until a step begins with an empty one. */
static bool row_is_sound(const Layout *layout, size_t offset, size_t step) {
    for (size_t i = 0; offset < layout->header.strings_size; i++) {
        if (i % step == 0 && !layout->strings[offset])
            return true;
        offset += strlen(layout->strings + offset) + 1;
    }
    return false;
}

static bool range_fits(uint64_t first, uint64_t n, uint64_t size) {
    return first <= size && n <= size - first;
}

static bool family_is_sound(const SnapshotHeader *header, const SnapshotFamily *family) {
    const uint32_t texts[] = {family->name,      family->help,    family->unit,
                              family->collector, family->section, family->event};
    Buckets buckets = family->buckets;
    uint64_t n = family->n_series;

    FOREACH(text, texts, ELEMENTSOF(texts))
        if (*text >= header->strings_size)
            return false;
    if (family->type > METRIC_HISTOGRAM || (family->type == METRIC_HISTOGRAM) != (buckets.n > 0) ||
        buckets.n > BUCKETS_MAX || (buckets.native && buckets.n == 0))
        return false;
    if (!buckets.native && family->bins_per_series != buckets.n)
        return false;
    return range_fits(family->first_series, n, header->n_series) &&
           range_fits(family->first_value, n * values_per_series(buckets), header->n_values) &&
           range_fits(family->first_bin, n * family->bins_per_series, header->n_bins);
}

bool layout_is_sound(const Layout *layout) {
    const SnapshotHeader *header = &layout->header;

    if (header->strings_size == 0 || layout->strings[header->strings_size - 1] != '\0')
        return false;
    FOREACH(family, layout->families, header->n_families)
        if (!family_is_sound(header, family))
            return false;
    FOREACH(set, layout->series, header->n_series)
        if (*set >= header->n_label_sets)
            return false;
    FOREACH(row, layout->label_sets, header->n_label_sets)
        if (!row_is_sound(layout, *row, 2))
            return false;
    return row_is_sound(layout, header->sections, 1);
}
