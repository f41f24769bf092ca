/* SPDX-License-Identifier: MIT */
/* Takes the place of charge.c and tracer.c in a build without BPF. Since nothing can be loaded, the
 * rest is never called. */
#include "bpf/charge.h"
#include "bpf/explain.h"
#include "bpf/tracer.h"

Failure *charge_check(bool needs_jit) {
    return explain_bpf_failure(-ENOPKG);
}

int charge_load(ChargeSizes sizes, ChargePrograms **ret) {
    return -ENOPKG;
}

int tracer_new(const TracerShape *shape, Tracer **ret) {
    return -ENOPKG;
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

void tracer_free(Tracer *tracer) {
    abort();
}

int tracer_load_program(const Tracer *tracer, HookKind kind, const HookSpec *spec, int processes) {
    abort();
}

int tracer_attach_raw(int program, const char *tracepoint) {
    abort();
}

int tracer_run_on(int program, int cpu) {
    abort();
}

uint64_t tracer_skipped_runs(int program) {
    abort();
}

void tracer_take_news(const Tracer *tracer, RowHandler handler, void *userdata) {
    abort();
}

void tracer_ignore_owner(const Tracer *tracer, const OwnerKey *owner) {
    abort();
}

void tracer_forget_owner(const Tracer *tracer, const OwnerKey *owner) {
    abort();
}

void tracer_forget_key(const Tracer *tracer, const RowKey *key) {
    abort();
}

void tracer_free_row(const Tracer *tracer, uint32_t row) {
    abort();
}

uint64_t tracer_count_spans(const Tracer *tracer) {
    abort();
}
