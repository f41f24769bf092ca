/* SPDX-License-Identifier: MIT */
#include "base/timer.h"

int timer_new(sd_event *loop, sd_event_time_handler_t handler, void *userdata,
              sd_event_source **ret) {
    /* Ask for 1 us of accuracy: sd-event's default of 250 ms exceeds the shortest intervals. */
    return sd_event_add_time(loop, ret, CLOCK_MONOTONIC, NEVER, 1, handler, userdata);
}

void timer_set(sd_event_source *timer, usec_t when) {
    (void)sd_event_source_set_time(timer, when);
    (void)sd_event_source_set_enabled(timer, when == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}
