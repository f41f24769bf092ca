/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "base/duration.h"

/* A one-shot timer on the monotonic clock, created idle. Free it with sd_event_source_unref(). */
int timer_new(sd_event *loop, sd_event_time_handler_t handler, void *userdata,
              sd_event_source **ret);

/* Sets when the timer fires. 0 means the loop's next pass, and NEVER makes it idle. */
void timer_set(sd_event_source *timer, usec_t when);
