/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* Returns a descriptor of tracefs's events directory, or -1 and a Failure that the caller owns. If
 * tracefs is not mounted, this makes a detached mount, which lasts as long as the descriptor. */
int tracefs_open(const char *sysfs, Failure **ret_failure);

/* Adds the SYSTEM:NAME of each tracepoint that matches a SYSTEM:NAME glob. */
int tracefs_match(int events, const char *pattern, Strings *names);

/* Reads the tracepoint's ID, which may differ after a reboot. */
int tracefs_id(int events, const char *name, uint64_t *ret);
