/* SPDX-License-Identifier: MIT */
/* What all parts of the simulated kernel share. One lock guards all of its state. Only the entry
 * points in preload.c and control.c take it; everything else expects it to be held. */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/queue.h>

#define MSEC UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)
#define NEVER UINT64_MAX

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))

/* The function that this library stands in front of: the C library's, or a sanitizer's. */
#define REAL(name)                          \
    __extension__({                         \
        static void *_Atomic real;          \
        if (!real)                          \
            real = dlsym(RTLD_NEXT, #name); \
        (__typeof__(name) *)real;           \
    })

void lock(void);
void unlock(void);

/* Gives up the lock until another thread calls announce_change(). */
void await_change(void);
void announce_change(void);

_Noreturn void give_up(const char *lacking);

/* Ends the process with a message unless the condition holds. It is for mistakes of the test. */
static inline void require(bool condition, const char *what) {
    if (!condition)
        give_up(what);
}

/* These never fail, and are not counted among the daemon's allocations. */
void *allocate(size_t size);
void *resize(void *memory, size_t size);
