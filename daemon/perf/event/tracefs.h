/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "base/text.h"

/* A descriptor of tracefs's events directory, or -1 with a Failure for the caller. Where tracefs is
 * not mounted, this makes a mount that is attached nowhere and goes with the descriptor. */
int tracefs_open(const char *sysfs, Failure **ret_failure);

/* Adds the SYSTEM:NAME of each tracepoint that matches the pattern of that form. */
int tracefs_match(int events, const char *pattern, Strings *names);

/* The tracepoint's number, which is not the same after a reboot. */
int tracefs_id(int events, const char *name, uint64_t *ret);
