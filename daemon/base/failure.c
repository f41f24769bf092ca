/* SPDX-License-Identifier: MIT */
#include "base/failure.h"

#define CAUSE_MAX 768

void error_format(Error *error, const char *format, ...) {
    Error formatted;

    FORMAT_ARGUMENTS(formatted.text, format);
    *error = formatted;
}

const char *error_text(const Error *error, int code) {
    return error->text[0] ? error->text : strerror(-code);
}

static Failure out_of_memory = {
    .reason = REASON_IO,
    .error = ENOMEM,
    .cpu = -1,
    .cause = "out of memory",
    .remedy = "free memory, or raise the service's memory limit",
};

Failure *failure_new(Reason reason, int error, const char *remedy, const char *cause_format, ...) {
    char cause[CAUSE_MAX];

    FORMAT_ARGUMENTS(cause, cause_format);

    size_t cause_size = strlen(cause) + 1, remedy_size = strlen(remedy) + 1;
    Failure *failure = malloc(sizeof(Failure) + cause_size + remedy_size);
    if (!failure)
        return &out_of_memory;

    char *texts = (char *)(failure + 1);
    *failure = (Failure){
        .references = 1,
        .reason = reason,
        .error = abs(error),
        .cpu = -1,
        .cause = memcpy(texts, cause, cause_size),
        .remedy = memcpy(texts + cause_size, remedy, remedy_size),
    };
    return failure;
}

Failure *failure_from_errno(int error, const char *subject_format, ...) {
    char subject[CAUSE_MAX];

    FORMAT_ARGUMENTS(subject, subject_format);

    Reason reason = REASON_IO;
    const char *remedy = "see the kernel's log (dmesg); pmud tries again by itself";
    switch (abs(error)) {
    case ENOMEM:
        return &out_of_memory;
    case EACCES:
    case EPERM:
    case EROFS:
        reason = REASON_PERMISSION;
        remedy = "run pmud as root, and check that no sandbox or security module denies this";
        break;
    case ENOENT:
    case ENOTDIR:
        reason = REASON_NOT_FOUND;
        remedy = "check the path, and the sysfs and procfs settings";
        break;
    case EMFILE:
        reason = REASON_DESCRIPTORS;
        remedy = "raise the hard descriptor limit (LimitNOFILE=, ulimit -Hn), or count less";
        break;
    case ENFILE:
        reason = REASON_DESCRIPTORS;
        remedy = "raise the system's limit on open files (sysctl fs.file-max)";
        break;
    default:
        break;
    }
    return failure_new(reason, error, remedy, "%s: %s", subject, strerror(abs(error)));
}

Failure *failure_on_cpu(Failure *failure, int cpu) {
    if (failure != &out_of_memory)
        failure->cpu = cpu;
    return failure;
}

Failure *failure_ref(Failure *failure) {
    if (failure && failure != &out_of_memory)
        failure->references++;
    return failure;
}

void failure_unref(Failure *failure) {
    if (failure && failure != &out_of_memory && --failure->references == 0)
        free(failure);
}

void failure_set(Failure **slot, Failure *failure) {
    Failure *old = *slot;

    *slot = failure_ref(failure);
    failure_unref(old);
}

const char *const reason_names[] = {
    [REASON_UNSUPPORTED] = "unsupported", [REASON_PERMISSION] = "permission",
    [REASON_NOT_FOUND] = "not_found",     [REASON_BUSY] = "busy",
    [REASON_DESCRIPTORS] = "descriptors", [REASON_INVALID] = "invalid",
    [REASON_NEVER_RAN] = "never_ran",     [REASON_IO] = "io",
};
