/* SPDX-License-Identifier: MIT */
#include "base/log.h"
#include "cli/commands.h"
#include "config/secrets.h"

int command_check(const Invocation *invocation) {
    CLEANUP(config_unrefp) Config *config = invocation_config(invocation);
    AUTO_BUFFER Buffer text = {0};

    if (!config)
        return EXIT_FAILURE;
    /* An unreadable secret is only a warning: the daemon may have privileges that we lack. */
    Error error = {0};
    int r = secrets_load(config, &error);
    if (r == -EINVAL)
        return exit_status(r, &error);
    if (r < 0)
        log_warning("%s. The daemon does not start unless it can read this.", error.text);

    config_print(config, &text);
    return print_buffer(&text);
}
