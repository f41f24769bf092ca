/* SPDX-License-Identifier: MIT */
#include "cli/commands.h"
#include "service/daemon.h"

int command_run(const Invocation *invocation) {
    return daemon_run(&invocation->file, invocation->collectors) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
