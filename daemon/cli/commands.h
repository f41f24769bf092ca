/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/load.h"
#include "sampler/source.h"

/* The subcommands. Each logs its own errors, and returns the exit status. */

#define EXIT_USAGE 2

typedef struct Invocation {
    const Collector *const *collectors;
    ConfigFile file;
    bool json, verify;
    char *perf;       /* NULL unless it is given */
    char **arguments; /* NULL-terminated */
} Invocation;

int command_run(const Invocation *invocation);
int command_check(const Invocation *invocation);
int command_once(const Invocation *invocation);
int command_list(const Invocation *invocation);
int command_import(const Invocation *invocation);
int command_doctor(const Invocation *invocation);
int command_status(const Invocation *invocation);
int command_pause(const Invocation *invocation);
int command_reload(const Invocation *invocation);

/* Loads and checks the configuration. The caller unrefs it. Logs why if it returns NULL. */
Config *invocation_config(const Invocation *invocation);
/* Logs the error if r is negative, and returns the exit status for r. */
int exit_status(int r, const Error *error);
/* Writes the buffer to standard output, and returns the exit status. */
int print_buffer(const Buffer *text);

/* Reads the command line and runs what it asks for. Returns the exit status. */
int run_command_line(int argc, char **argv, const Collector *const *collectors);
