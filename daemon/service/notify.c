/* SPDX-License-Identifier: MIT */
#include "service/notify.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#include "base/timer.h"
#include "sampler/scheduler.h"

#define STATUS_INTERVAL (5 * SECOND)

void notifier_update(Notifier *notifier) {
    const Sampler *sampler = notifier->sampler;
    size_t sections = 0, counting = 0, failed = 0;
    const EventStatus *status;
    const Section *section;

    if (!notifier->timer)
        return;
    TAILQ_FOREACH(section, &sampler->sections, link) {
        sections += section->state != SECTION_ABSENT;
        TAILQ_FOREACH(status, &section->events.list, link) {
            counting += status->counts;
            failed += status->state == EVENT_FAILED;
        }
    }
    (void)sd_notifyf(
        false, "%sSTATUS=Sections: %zu; events: %zu counting, %zu failed; samples: %" PRIu64 "%s",
        sampler->ready ? "READY=1\n" : "", sections, counting, failed, sampler->ticks,
        notifier->config_refused ? "; the last reload was refused" : "");
    timer_set(notifier->timer, next_multiple(&sampler->services, STATUS_INTERVAL, now_usec()));
}

static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    notifier_update(userdata);
    return 0;
}

int notifier_init(Notifier *notifier, sd_event *loop, const Sampler *sampler) {
    *notifier = (Notifier){sampler};
    if (!getenv("NOTIFY_SOCKET"))
        return 0;
    int r = sd_event_set_watchdog(loop, true);
    return r < 0 ? r : timer_new(loop, on_timer, notifier, &notifier->timer);
}

void notifier_done(Notifier *notifier) {
    notifier->timer = sd_event_source_unref(notifier->timer);
}

void notify_stopping(size_t jobs_left, usec_t timeout) {
    (void)sd_notifyf(false,
                     "STOPPING=1\nSTATUS=Closing counters: %zu left\nEXTEND_TIMEOUT_USEC=%" PRIu64,
                     jobs_left, timeout);
}
