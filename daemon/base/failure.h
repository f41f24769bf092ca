/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* The names of these are public: they are the `reason` label and field. */
typedef enum Reason {
    REASON_UNSUPPORTED,
    REASON_PERMISSION,
    REASON_NOT_FOUND,
    REASON_BUSY,
    REASON_DESCRIPTORS,
    REASON_INVALID,
    REASON_NEVER_RAN,
    REASON_IO,
} Reason;

/* Why something is not counted, and what mends it. Unchanging; one thread at a time holds the
 * references. */
typedef struct Failure {
    unsigned references;
    Reason reason;
    int error; /* a positive errno, or 0 if no call failed */
    int cpu;   /* -1 if none in particular */
    const char *cause;
    const char *remedy;
} Failure;

/* Never NULL: when memory runs out, these give a Failure that says so. `error` may have any sign.
 */
Failure *failure_new(Reason reason, int error, const char *remedy, const char *cause_format, ...)
    PRINTF(4);

/* For a call on `subject`, a file as a rule, about which only its errno is known. */
Failure *failure_from_errno(int error, const char *subject_format, ...) PRINTF(2);

/* Notes the CPU in a new Failure, and returns it. */
Failure *failure_on_cpu(Failure *failure, int cpu);

/* These take NULL. */
Failure *failure_ref(Failure *failure);
void failure_unref(Failure *failure);
DEFINE_CLEANUP(Failure, failure_unref)

/* Gives *slot a reference of its own to the failure, and drops the one that it held. */
void failure_set(Failure **slot, Failure *failure);

const char *reason_name(Reason reason);

/* "ENOENT" and the like; NULL for 0. */
const char *errno_name(int error);
