/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/json.h"
#include "cli/commands.h"

/* The subcommands' end of the control socket. */

/* Returns a socket connected to the running pmud, which the caller closes; -ESRCH if none runs. */
int call_connect(const Invocation *invocation, Error *error);

/* Sends the command and waits for the answer. Appends any document to `document`, unless NULL. */
int call_command(int fd, const char *command, Buffer *document, Error *error);
/* Fetches the daemon's describe_status() document. The caller owns the reference. */
int call_status(int fd, json_t **ret, Error *error);
