/* SPDX-License-Identifier: MIT */
#pragma once

/* How trace.bpf.c reads a hit's fields, and tests them. Whatever depends on a field's value is done
 * without a branch, since the verifier would follow each combination of them. */

#include "bpf/programs/common.h"
#include "bpf/trace_layout.h"

/* Keeps the compiler from turning arithmetic back into a branch. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

const volatile HookSpec spec;

typedef struct Hit {
    const char *context;
    __u64 errors; /* not 0 if something could not be read */
} Hit;

/* 1 if a is below b, and else 0. */
static __always_inline __u64 is_below(__u64 a, __u64 b) {
    __u64 borrows = (~a & b) | (~(a ^ b) & (a - b));

    OPAQUE(borrows);
    return borrows >> 63;
}

static __always_inline __u64 from_first_bytes(__u64 word, __u32 size) {
    return __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? word >> (64 - 8 * size) : word;
}

static __always_inline __u64 read_kernel(Hit *hit, const char *address, __u32 size) {
    __u64 word = 0;

    hit->errors |= bpf_probe_read_kernel(&word, size, address);
    return from_first_bytes(word, size);
}

/* A load is far cheaper than a helper, but the verifier takes it only with its offset in the
 * instruction. */
#define LOAD(type, at)                                  \
    case at:                                            \
        __asm__ volatile("%0 = *(" #type " *)(%1 + %2)" \
                         : "=r"(word)                   \
                         : "r"(hit->context), "i"(at)); \
        return word;
#define LOAD_4(type, at, step) \
    LOAD(type, at)             \
    LOAD(type, (at) + (step)) LOAD(type, (at) + 2 * (step)) LOAD(type, (at) + 3 * (step))

static __always_inline __u64 read_context(Hit *hit, __u32 offset, __u32 size) {
    __u64 word;

    if (size == 8)
        switch (offset) {
            LOAD_4(u64, 0, 8)
            LOAD_4(u64, 32, 8)
        }
    if (size == 4)
        switch (offset) {
            LOAD_4(u32, 8, 4)
            LOAD_4(u32, 24, 4)
            LOAD_4(u32, 40, 4)
        }
    return read_kernel(hit, hit->context + offset, size);
}

static __always_inline __u64 read_user(Hit *hit, const char *address, __u32 size) {
    __u64 word = 0;

    hit->errors |= bpf_probe_read_user(&word, size, address);
    return from_first_bytes(word, size);
}

static __always_inline __u64 extend(__u64 value, const volatile Operand *operand) {
    __u32 shift = 64 - operand->bits;

    return operand->is_signed ? (__u64)((__s64)(value << shift) >> shift) : value << shift >> shift;
}

static __always_inline __u64 read_syscall(Hit *hit, const volatile Operand *operand) {
    const char *registers = (const char *)read_context(hit, 0, 8);
    __u64 number = operand->offset == 0
                       ? read_context(hit, 8, 8)
                       : read_kernel(hit, registers + operand->offset - 1, operand->size);

    if (operand->bits < 64)
        return extend(number, operand);
    number = (__u64)(__s32)number;
    if (spec.compat.mask == 0)
        return number;

    const char *base = spec.compat.in_task ? (const char *)bpf_get_current_task() : registers;
    __u64 flags = read_kernel(hit, base + spec.compat.offset, 4) & spec.compat.mask;
    return number | is_below(0, flags ^ spec.compat.native) * SYSCALL_32_BIT;
}

static __always_inline __u64 read_integer(Hit *hit, const volatile Operand *operand) {
    const char *place = hit->context + operand->offset;
    __u64 thread;

    if (operand->kind == OPERAND_CONSTANT)
        return extend(operand->addend, operand);
    if (operand->kind == OPERAND_CONTEXT)
        return extend(read_context(hit, operand->offset, operand->size) + operand->addend, operand);
    if (operand->kind == OPERAND_USER_MEMORY)
        return extend(read_user(hit, (const char *)read_kernel(hit, place, 8) + operand->addend,
                                operand->size),
                      operand);
    if (operand->kind == OPERAND_SYSCALL)
        return read_syscall(hit, operand);
    thread = (__u32)bpf_get_current_pid_tgid();
    if (operand->kind == OPERAND_THREAD)
        return thread;
    return thread | (is_below(thread, 1) * (bpf_get_smp_processor_id() + 1ULL)) << 32;
}

/* The words are all 0 before. A text that is too long for them is cut. */
static __always_inline void read_words(Hit *hit, const volatile Operand *operand, __u64 *words) {
    const char *place = hit->context + operand->offset;
    __u32 room = operand->n_words * 8;

    if (operand->kind < OPERAND_BYTES) {
        *words = read_integer(hit, operand);
        return;
    }
    if (operand->kind == OPERAND_BYTES) {
        hit->errors |= bpf_probe_read_kernel(words, operand->size, place);
        return;
    }
    if (operand->kind == OPERAND_TEXT) {
        if (operand->size < room)
            room = operand->size + 1;
    } else {
        __u64 start = read_kernel(hit, place, 4) & 0xffff;

        place = (operand->kind == OPERAND_RELATIVE_TEXT ? place + 4 : hit->context) + start;
    }
    hit->errors |= (__u64)bpf_probe_read_kernel_str(words, room, place) >> 63;
}

/* Fills in the words of the operands that there are. */
static __always_inline void read_key(Hit *hit, __u64 *words) {
#pragma nounroll
    for (__u64 i = 0; i < spec.n_keys; i++)
        if (spec.keys[i].kind != OPERAND_NONE)
            read_words(hit, &spec.keys[i], words + spec.keys[i].word);
}

static __always_inline __u64 run_test(Hit *hit, const volatile Test *test) {
    if (test->operand.kind < OPERAND_BYTES) {
        __u64 value = read_integer(hit, &test->operand);
        __u64 passes = 1 ^ is_below(test->range, (value & test->mask) - test->low);

        return test->words[0] == 0 ? passes : passes | is_below(value ^ test->words[0], 1);
    }

    __u64 words[TEXT_WORDS] = {0}, differences = 0;
    read_words(hit, &test->operand, words);
#pragma unroll
    for (int i = 0; i < TEXT_WORDS; i++)
        differences |= words[i] ^ test->words[i];
    return is_below(differences, 1);
}

/* Adds a bit to `outcomes` for each test that passes, and returns whether the filter does. A hit
 * that could not be read passes, so that it is reported. */
static __always_inline bool run_filter(Hit *hit, __u32 *outcomes) {
#pragma nounroll
    for (__u64 i = 0; i < spec.n_tests; i++) {
        if (spec.tests[i].operand.kind == OPERAND_NONE)
            continue;

        __u64 outcome = run_test(hit, &spec.tests[i]),
              is_fatal = outcome ^ spec.tests[i].fatal_outcome;
        OPAQUE(is_fatal);
        if ((is_fatal | hit->errors) == 0)
            return false;
        *outcomes |= outcome << i;
    }
    return (spec.passes[*outcomes / 64 % ((1 << TESTS_MAX) / 64)] >> *outcomes % 64 & 1) |
           hit->errors;
}

/* For a value below 2^63. */
static __always_inline __u64 exceeds(__u64 value, __u64 bound) {
    __u64 borrows = (bound - value) & ~bound;

    OPAQUE(borrows);
    return borrows >> 63;
}

/* Likewise. Each step makes three comparisons that do not wait for each other. */
static __always_inline __u64 bin_of(__u64 value) {
    __u64 bin = 0;

#pragma unroll
    for (__u64 step = 64; step > 0; step /= 4) {
        OPAQUE(bin); /* some verifiers lose track of its range */
        const volatile __u64 *bounds = spec.bounds + (bin & (256 - 4 * step));

        bin += step * (exceeds(value, bounds[step - 1]) + exceeds(value, bounds[2 * step - 1]) +
                       exceeds(value, bounds[3 * step - 1]));
    }
    return bin;
}
