/* SPDX-License-Identifier: MIT */
/* Takes the place of charge.c in a build without BPF. Since the check fails, the rest is never
 * called. */
#include "bpf/charge.h"

Failure *charge_check(bool needs_jit) {
    return failure_new(REASON_UNSUPPORTED, 0, "build pmud with clang and libbpf's headers",
                       "this pmud was built without BPF");
}

int charge_load(ChargeSizes sizes, ChargePrograms **ret) {
    abort();
}

void charge_unload(ChargePrograms *programs) {
    abort();
}

int charge_add_block(const ChargePrograms *programs, size_t number, ChargeRow **ret) {
    abort();
}

int charge_set_counter(const ChargePrograms *programs, int cpu, unsigned column, int fd) {
    abort();
}

void charge_flush(const ChargePrograms *programs, int cpu) {
    abort();
}

void charge_take_news(const ChargePrograms *programs, NewsHandler handler, void *userdata) {
    abort();
}

void charge_set_slot(const ChargePrograms *programs, const OwnerKey *key, uint32_t slot) {
    abort();
}

void charge_forget(const ChargePrograms *programs, const OwnerKey *key) {
    abort();
}

uint32_t charge_take_slot(const ChargePrograms *programs) {
    abort();
}

void charge_free_slot(const ChargePrograms *programs, uint32_t slot) {
    abort();
}

void charge_name_process(const ChargePrograms *programs, pid_t pid, const char *name) {
    abort();
}
