/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Small loads of known size, for the calling thread. */

typedef enum Load {
    LOAD_LOOP,
    LOAD_FAULTS,
    LOAD_COPY,
    N_LOADS,
} Load;

extern const char *const load_names[N_LOADS];

/* What a load has done, as far as it is known. */
typedef struct Work {
    double instructions, branches, page_faults, bytes_copied;
    double seconds;     /* from start to end */
    double cpu_seconds; /* of which the thread had its CPU for so long */
} Work;

int load_run(Load load, Work *ret);
