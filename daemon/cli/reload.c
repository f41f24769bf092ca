/* SPDX-License-Identifier: MIT */
#include "base/log.h"
#include "cli/call.h"
#include "service/control.h"

int command_reload(const Invocation *invocation) {
    Error error = {0};
    AUTO_CLOSE int fd = call_connect(invocation, &error);

    int r = fd < 0 ? fd : call_command(fd, CONTROL_RELOAD, NULL, &error);
    if (r < 0)
        log_error("%s", error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
