/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/event/encoding.h"

/* CPU vendors' event names, through libpfm4. It is loaded when the first one is asked for, since
 * it is large and few configurations need it. Any thread may call these. */

typedef struct VendorEvent {
    Encoding encoding; /* its type is PERF_TYPE_RAW or that of a PMU */
    unsigned exclude;
    bool fits_pmu;  /* it is for the kind of core that was asked for, whatever its type */
    char name[128]; /* as perf spells it: EVENT.MASK */
    Encoding plain; /* of that name, without libpfm4's modifiers */
} VendorEvent;

/* Returns NULL on success. `pmu` names a kind of core on a hybrid CPU, and is otherwise NULL. */
Failure *vendor_encode(const char *name, const char *pmu, VendorEvent *ret);

/* Whether they are the same but for their type, and the bits that the kernel sets by itself. */
bool vendor_codes_agree(const Encoding *a, const Encoding *b);

/* Adds this CPU's events, as NAME or NAME:MASK. Adds nothing without libpfm4. */
int vendor_list(Strings *names);
