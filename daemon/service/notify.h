/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/sampler.h"

/* Keeps the service manager informed. Without one, all of this does nothing. */

typedef struct Notifier {
    const Sampler *sampler;
    sd_event_source *timer;
    bool config_refused;
} Notifier;

/* Also has the loop feed the watchdog. */
int notifier_init(Notifier *notifier, sd_event *loop, const Sampler *sampler);
void notifier_done(Notifier *notifier);

/* Sends the status now, and from then on periodically; and READY=1 if the sampler is. */
void notifier_update(Notifier *notifier);

/* Asks for `timeout` more time to stop in. */
void notify_stopping(size_t jobs_left, usec_t timeout);
