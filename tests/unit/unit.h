/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

void add_test(const char *name, CMUnitTestFunction function);

#define TEST(name)                                              \
    static void name(void **cmocka_state);                      \
    __attribute__((constructor)) static void add_##name(void) { \
        add_test(#name, name);                                  \
    }                                                           \
    static void name(void **cmocka_state)

/* Every test starts from the same seed: the variable SEED, or 1. */
uint64_t random_u64(void);

static inline uint64_t random_below(uint64_t limit) {
    return random_u64() % limit;
}
