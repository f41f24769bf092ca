/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* The largest NR_CPUS that the kernel can be built with. */
#define CPUS_MAX 8192

typedef struct CpuSet {
    uint64_t words[CPUS_MAX / 64];
} CpuSet;

#define CPUSET_FOREACH(cpu, set) \
    for (int cpu = cpuset_next(set, 0); cpu >= 0; cpu = cpuset_next(set, cpu + 1))

/* Parses a list such as "0-3,8". An empty text gives the empty set. */
int cpuset_parse(const char *text, CpuSet *ret);
void cpuset_format(const CpuSet *set, Buffer *out);

static inline void cpuset_add(CpuSet *set, int cpu) {
    set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

bool cpuset_has(const CpuSet *set, int cpu);
bool cpuset_is_empty(const CpuSet *set);

/* Returns the lowest member that is at least `cpu`, or -1. */
int cpuset_next(const CpuSet *set, int cpu);

void cpuset_unite(CpuSet *set, const CpuSet *other);
void cpuset_intersect(CpuSet *set, const CpuSet *other);
void cpuset_subtract(CpuSet *set, const CpuSet *other);
