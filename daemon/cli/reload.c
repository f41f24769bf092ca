/* SPDX-License-Identifier: MIT */
#include "cli/call.h"
#include "service/control.h"

int command_reload(const Invocation *invocation) {
    Error error = {0};
    AUTO_CLOSE int fd = call_connect(invocation, &error);

    int r = fd < 0 ? fd : call_command(fd, CONTROL_RELOAD, NULL, &error);
    return exit_status(r, &error);
}
