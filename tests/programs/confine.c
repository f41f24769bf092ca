/* SPDX-License-Identifier: MIT */
/* Runs a program under a seccomp filter that refuses perf_event_open, or else $REFUSED_CALL. */

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    const char *call = getenv("REFUSED_CALL");

    if (argc < 2 || !filter ||
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
                         seccomp_syscall_resolve_name(call ? call : "perf_event_open"), 0) < 0 ||
        seccomp_load(filter) < 0)
        return 1;
    return execv(argv[1], argv + 1);
}
