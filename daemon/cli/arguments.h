/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/collector.h"

/* Reads the command line and runs what it asks for. Returns the exit status. */
int run_command_line(int argc, char **argv, const Collector *const *collectors);
