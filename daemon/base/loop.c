/* SPDX-License-Identifier: MIT */
#include "base/loop.h"

int timer_new(sd_event *loop, sd_event_time_handler_t handler, void *userdata,
              sd_event_source **ret) {
    /* Ask for 1 us of accuracy: sd-event's default of 250 ms exceeds the shortest intervals. */
    return sd_event_add_time(loop, ret, CLOCK_MONOTONIC, NEVER, 1, handler, userdata);
}

void timer_set(sd_event_source *timer, usec_t when) {
    (void)sd_event_source_set_time(timer, when);
    (void)sd_event_source_set_enabled(timer, when == NEVER ? SD_EVENT_OFF : SD_EVENT_ONESHOT);
}

sigset_t signal_set(const int *numbers) {
    sigset_t set;

    (void)sigemptyset(&set);
    for (; *numbers != 0; numbers++)
        (void)sigaddset(&set, *numbers);
    return set;
}

static void block(const int *numbers) {
    sigset_t set = signal_set(numbers);

    (void)sigprocmask(SIG_BLOCK, &set, NULL);
}

int handle_signals(sd_event *loop, const int *numbers, sd_event_signal_handler_t handler,
                   void *userdata) {
    int r = 0;

    block(numbers);
    for (; r >= 0 && *numbers != 0; numbers++)
        r = sd_event_add_signal(loop, NULL, *numbers, handler, userdata);
    return r;
}

void expect_children(void) {
    (void)signal(SIGCHLD, SIG_DFL);
    block((const int[]){SIGCHLD, 0});
}
