/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/syscall.h"

/* Finds out why perf_event_open failed. An errno has many causes, so this looks and tries. */

/* What decides whether this process may count. */
typedef struct Facts {
    bool known;
    int syscall_error; /* see perf_probe_syscall() */
    bool seccomp;
    bool has_perfmon, has_sys_admin;
    bool in_user_namespace;
    bool virtual_machine;
    bool nmi_watchdog;
    long long paranoid;
} Facts;

/* Does nothing if they are already known. */
void facts_gather(Facts *facts, const char *procfs);

/* What trying variations of the failed call showed. */
typedef struct Trials {
    bool opens_alone;
    bool opens_without_modifiers;
    bool opens_without_target;
    bool cgroup_is_unattached; /* not even a dummy event opens in it */
} Trials;

Trials trials_run(const EventTraits *traits, OpenSite site, int error);

/* Pure. `error` is a negative errno. */
Failure *explain_open_failure(const Facts *facts, const EventTraits *traits, Trials trials,
                              int error);
Failure *explain_filter_failure(const EventTraits *traits, int error);
Failure *explain_machine_only(int error);
Failure *explain_never_ran(const Facts *facts, size_t group_size);
