/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Where a probe's arguments are when it fires. Pure. */

#define PROBE_ARGUMENTS_MAX 12

typedef enum Architecture {
    ARCHITECTURE_OTHER,
    ARCHITECTURE_32_BIT,
    ARCHITECTURE_X86_64,
    ARCHITECTURE_ARM64,
    ARCHITECTURE_PPC64LE,
    ARCHITECTURE_S390X,
} Architecture;

typedef enum ArgumentKind {
    ARGUMENT_UNKNOWN,
    ARGUMENT_CONSTANT,
    ARGUMENT_REGISTER, /* the low `size` bytes of the 64-bit register */
    ARGUMENT_MEMORY,   /* `size` bytes of the program's, at the register plus `value` */
} ArgumentKind;

typedef struct ProbeArgument {
    ArgumentKind kind;
    uint8_t size; /* 1, 2, 4 or 8 */
    bool is_signed;
    uint16_t register_offset; /* bytes into the registers that a BPF program on a uprobe gets */
    int64_t value;            /* the constant, or the displacement from the register */
    const char *obstacle;     /* static; why it is unknown */
} ProbeArgument;

/* Parses a USDT note's text, such as "-4@%edi 8@16(%rbp)". Returns how many arguments it has, up to
 * the limit. A constant is cut to its size, and extended by its sign. */
size_t usdt_arguments(Architecture architecture, const char *text,
                      ProbeArgument ret[static PROBE_ARGUMENTS_MAX]);

typedef enum Convention {
    CONVENTION_C,
    CONVENTION_GO,
    CONVENTION_GO_STACK, /* Go's assembly, and its old releases */
    CONVENTION_CHANGED,  /* a clone that the compiler has fitted to its callers */
} Convention;

/* The registers that take a function's integers and pointers, and the one that it returns in.
 * Symbols tell no types, so each is taken as a signed 64-bit number, although the upper half of a
 * narrower one may hold anything. Returns how many there are, whatever the function takes. */
size_t function_arguments(Architecture architecture, Convention convention,
                          ProbeArgument ret[static PROBE_ARGUMENTS_MAX], ProbeArgument *ret_result);
