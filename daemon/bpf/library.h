/* SPDX-License-Identifier: MIT */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/library.h"

/* libbpf, and what all of its users do with it. Only a build with BPF has this. */

#define LIBBPF_FUNCTIONS(X)             \
    X(libbpf_set_print)                 \
    X(bpf_object__open_mem)             \
    X(bpf_object__load)                 \
    X(bpf_object__close)                \
    X(bpf_object__find_map_by_name)     \
    X(bpf_object__find_program_by_name) \
    X(bpf_program__fd)                  \
    X(bpf_program__set_autoload)        \
    X(bpf_map__fd)                      \
    X(bpf_map__reuse_fd)                \
    X(bpf_map__set_initial_value)       \
    X(bpf_map__set_max_entries)         \
    X(bpf_map__set_inner_map_fd)        \
    X(bpf_map_create)                   \
    X(bpf_map_update_elem)              \
    X(bpf_map_get_next_key)             \
    X(bpf_map_delete_elem)              \
    X(bpf_map_lookup_and_delete_elem)   \
    X(bpf_raw_tracepoint_open)          \
    X(bpf_prog_test_run_opts)           \
    X(bpf_obj_get_info_by_fd)           \
    X(ring_buffer__new)                 \
    X(ring_buffer__consume)             \
    X(ring_buffer__free)
DECLARE_LIBRARY(libbpf, LIBBPF_FUNCTIONS);

/* Loads it, and sends its messages to the debugging log. Any thread. */
int libbpf_start(void);

/* Maps an array's memory. `ret` is the address of a pointer. */
int map_memory(int fd, size_t size, void *ret);
/* Takes NULL. */
void unmap_memory(void *memory, size_t size);

/* Runs a raw tracepoint's program on a CPU, in an interrupt unless it is this one. */
int run_program_on(int program, int cpu);
