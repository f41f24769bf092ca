/* SPDX-License-Identifier: MIT */
#pragma once

/* What all programs have: the way to declare a map, and the owners of the running task. */

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_helpers.h>

#include "bpf/charge_layout.h"

/* The helpers that read counters and memory demand a licence that goes with the GPL. */
char licence[] SEC("license") = "Dual MIT/GPL";

/* The loader sets the sizes that are 1. */
#define MAP(name, kind, key, value, entries, flags) \
    struct {                                        \
        __uint(type, BPF_MAP_TYPE_##kind);          \
        __uint(key_size, key);                      \
        __uint(value_size, value);                  \
        __uint(max_entries, entries);               \
        __uint(map_flags, flags);                   \
    } name SEC(".maps")

#define ONCE(variable) (*(volatile __typeof__(variable) *)&(variable))

/* The name of each process that has several threads, since these may have names of their own. */
MAP(pmud_processes, LRU_HASH, 4, sizeof(OwnerKey), 1, 0);

static __always_inline void get_current_cgroup(OwnerKey *key) {
    *key = (OwnerKey){.name = {[OWNER_NAME_SIZE - 1] = 1}};
    key->cgroup_id = bpf_get_current_cgroup_id();
}

/* Returns false for the idle task, which is no process. */
static __always_inline bool get_current_name(OwnerKey *key) {
    __u64 ids = bpf_get_current_pid_tgid();
    __u32 process = ids >> 32;

    *key = (OwnerKey){.name = {0}};
    if (process == 0)
        return false;

    OwnerKey *noted = bpf_map_lookup_elem(&pmud_processes, &process);
    bool is_first_thread = process == (__u32)ids;
    if (noted && !is_first_thread)
        *key = *noted;
    else
        bpf_get_current_comm(key->name, sizeof(key->name));
    if (noted && is_first_thread)
        *noted = *key;
    return true;
}
