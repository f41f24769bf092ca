/* SPDX-License-Identifier: MIT */
#pragma once

#include <signal.h>
#include <systemd/sd-event.h>

/* Lists of signals end with 0. */

sigset_t signal_set(const int *numbers);
/* Blocks the signals and has the loop call the handler for them. Call it before any thread starts,
 * so that every thread inherits the mask. */
int handle_signals(sd_event *loop, const int *numbers, sd_event_signal_handler_t handler,
                   void *userdata);
/* Restores and blocks SIGCHLD. If our parent had it ignored, the kernel would reap our children by
 * itself, and neither waitpid() nor the signal would report their exit. */
void expect_children(void);
