/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"

/* For an event that is no tracepoint of this kernel: if it is how perf or bpftrace spell a probe or
 * a breakpoint, says so, with pmud's own spelling as the remedy. Else NULL. Pure. */
Failure *explain_foreign_spelling(const char *text);
