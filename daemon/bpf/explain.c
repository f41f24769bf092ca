/* SPDX-License-Identifier: MIT */
#include "bpf/explain.h"

Failure *explain_bpf_failure(int error) {
    if (error == -ENOPKG)
        return failure_new(REASON_UNSUPPORTED, 0, "build pmud with clang and libbpf's headers",
                           "this pmud was built without BPF");
    if (error == -ELIBACC)
        return failure_new(REASON_NOT_FOUND, 0, "install libbpf 1 (libbpf1, libbpf)",
                           LIBBPF_FILE " cannot be loaded");
    if (error == -EPERM || error == -EACCES)
        return failure_new(REASON_PERMISSION, error,
                           "give pmud CAP_BPF and CAP_PERFMON, or CAP_SYS_ADMIN, and allow the "
                           "system call bpf in its seccomp profile or SystemCallFilter=",
                           "pmud may not load BPF programs");
    if (error == -ENOMEM || error == -EMFILE || error == -ENFILE)
        return failure_from_errno(error, "loading the BPF programs");
    return failure_new(
        REASON_UNSUPPORTED, error,
        "use Linux 5.10 or later, built with CONFIG_BPF_EVENTS; --log-level debug shows more",
        "the kernel refuses the BPF programs");
}
