/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/event/encoding.h"

/* CPU vendors' event names, through libpfm4. It is loaded when the first one is asked for, since
 * it is large and few configurations need it. Any thread may call these. */

/* Returns NULL on success. The encoding's type is PERF_TYPE_RAW or that of a PMU. */
Failure *vendor_encode(const char *name, Encoding *ret, unsigned *ret_exclude);

/* Adds this CPU's events, as NAME or NAME:MASK. Adds nothing without libpfm4. */
int vendor_list(Strings *names);
