/* SPDX-License-Identifier: MIT */
#pragma once

#include <time.h>

#include "base/buffer.h"

/* Microseconds, as in sd-event. Points in time are on CLOCK_MONOTONIC unless they say otherwise. */
typedef uint64_t usec_t;

#define MSEC UINT64_C(1000)
#define SECOND (1000 * MSEC)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define NEVER UINT64_MAX

/* Returns 0 if the clock cannot be read. */
usec_t clock_usec(clockid_t clock);

static inline usec_t now_usec(void) {
    return clock_usec(CLOCK_MONOTONIC);
}

/* Parses "500ms", "500 ms", "1.5s", "2min", "1h", or a bare number of seconds. */
int duration_parse(const char *text, usec_t *ret);
void duration_format(usec_t duration, Buffer *out);
