/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Why something was refused, in words for the operator. Whoever passes one in logs it. */
typedef struct Error {
    char text[1024];
} Error;

void error_format(Error *error, const char *format, ...) PRINTF(2);

/* Fills in the error, and yields -EINVAL. The arguments may include its old text. */
#define refuse(error, ...) (error_format(error, __VA_ARGS__), -EINVAL)

/* Returns the error's text, or strerror(-code) if nobody filled it in. */
const char *error_text(const Error *error, int code);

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

#define SEE_LIST "see 'pmud list' for this machine's events"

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

/* Never NULL: without memory, these give a Failure that says so. `error` may have any sign. */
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
#define AUTO_FAILURE CLEANUP(failure_unrefp)

/* Gives *slot a reference of its own to the failure, and drops the one that it held. */
void failure_set(Failure **slot, Failure *failure);

extern const char *const reason_names[];

/* "ENOENT" and the like; NULL for 0. */
static inline const char *errno_name(int error) {
    return error == 0 ? NULL : strerrorname_np(error);
}
