/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "perf/event/format.h"

/* Returns a descriptor of tracefs's events directory, or -1 and a Failure that the caller owns. If
 * tracefs is not mounted, this makes a detached mount, which lasts as long as the descriptor. */
int tracefs_open(const char *sysfs, Failure **ret_failure);

/* Adds the SYSTEM:NAME of each tracepoint that matches a SYSTEM:NAME glob. */
int tracefs_match(int events, const char *pattern, Strings *names);

/* Reads the tracepoint's ID, which may differ after a reboot. */
int tracefs_id(int events, const char *name, uint64_t *ret);

/* Call record_format_done() whatever this returns. */
int tracefs_format(int events, const char *name, RecordFormat *format);

Failure *explain_no_tracepoint(int tracefs, const char *pattern);

/* Most tracepoints add 1 to a counter for each hit, but these add the time that they report. That
 * is another task's, so they cannot be counted by workload. */
bool tracepoint_adds_nanoseconds(const char *tracepoint);
Failure *explain_other_task(void);

/* Whether it can fire in an interrupt, where the task on the CPU is a bystander. */
bool tracepoint_may_hit_bystanders(const char *tracepoint);
