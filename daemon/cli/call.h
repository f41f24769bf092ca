/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/json.h"
#include "cli/commands.h"

/* The subcommands' end of the control socket. */

/* A connection to the running pmud; -ESRCH if none runs. */
int call_connect(const Invocation *invocation, Error *error);

/* Sends the command and waits for the answer. */
int call_command(int fd, const char *command, Buffer *document, Error *error);
/* The document of describe_status(). */
int call_status(int fd, json_t **ret, Error *error);
