/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/sampler.h"

/* A sampler that runs for a moment inside a subcommand. Start from {0}. */
typedef struct Trial {
    sd_event *loop;
    Sampler *sampler;
    int signal; /* that has interrupted it */
} Trial;

/* Returns when every section that counts has been through one interval. */
int trial_run(Trial *trial, Config *config, const Collector *const *collectors);
/* One pass of the loop. Both give -EINTR after a signal that would have ended the process. */
int trial_step(Trial *trial, usec_t timeout);
/* Waits until all that it took has been given back. Such a signal then takes its course. */
void trial_done(Trial *trial);
