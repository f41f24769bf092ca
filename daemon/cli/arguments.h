/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/source.h"

/* Reads the command line and runs what it asks for. Returns the exit status. */
int run_command_line(int argc, char **argv, const Collector *const *collectors);
