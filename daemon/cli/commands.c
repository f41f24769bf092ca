/* SPDX-License-Identifier: MIT */
#include "cli/commands.h"

#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "sampler/check.h"

Config *invocation_config(const Invocation *invocation) {
    Config *config = NULL;
    Error error = {0};

    int r = load_checked_config(&invocation->file, invocation->collectors, &config, &error);
    if (r < 0)
        log_error("%s", error_text(&error, r));
    return config;
}

int exit_status(int r, const Error *error) {
    if (r >= 0)
        return EXIT_SUCCESS;
    log_error("%s", error_text(error, r));
    return EXIT_FAILURE;
}

int print_buffer(const Buffer *text) {
    int r = text->failed ? -ENOMEM : write_all(STDOUT_FILENO, text->data, text->length);

    if (r < 0)
        log_errno(r, "Cannot write the output");
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
