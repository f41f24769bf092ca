/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/load.h"
#include "sampler/source.h"

/* Runs the daemon until SIGTERM or SIGINT, and logs its own errors. Call it before any thread
 * starts. The arguments must last as long as the process, since a stuck worker is left behind. */
int daemon_run(const ConfigFile *file, const Collector *const *collectors);
