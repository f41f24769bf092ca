/* SPDX-License-Identifier: MIT */
#pragma once

#include <signal.h>
#include <systemd/sd-event.h>

#include "base/duration.h"

/* Timers and signals on the event loop. */

/* A one-shot timer on the monotonic clock, created idle. Free it with sd_event_source_unref(). */
int timer_new(sd_event *loop, sd_event_time_handler_t handler, void *userdata,
              sd_event_source **ret);

/* Sets when the timer fires. 0 means the loop's next pass, and NEVER makes it idle. */
void timer_set(sd_event_source *timer, usec_t when);

/* Lists of signals end with 0. */

sigset_t signal_set(const int *numbers);
/* Blocks the signals and has the loop call the handler for them. Call it before any thread starts,
 * so that every thread inherits the mask. */
int handle_signals(sd_event *loop, const int *numbers, sd_event_signal_handler_t handler,
                   void *userdata);
/* Restores and blocks SIGCHLD. If our parent had it ignored, the kernel would reap our children by
 * itself, and neither waitpid() nor the signal would report their exit. */
void expect_children(void);
