/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "config/settings.h"
#include "ipc/channel.h"
#include "web/http/body.h"
#include "web/render/exposition.h"

/* The web process's end of the channel: asks the sampler, and keeps its latest answers. However
 * many clients wait for a topic, the sampler is asked once. */

typedef struct Link Link;

typedef struct LinkHooks {
    /* Takes the descriptors. */
    void (*listeners)(Descriptors *descriptors, void *userdata);
    void (*retire)(void *userdata);
    /* After a row of waiters have been woken. */
    void (*woken)(void *userdata);
    void *userdata;
} LinkHooks;

typedef struct Waiter Waiter;
struct Waiter {
    Topic topic;
    /* The answer is in, or has taken too long. */
    void (*wake)(Waiter *waiter);
    usec_t since;
    TAILQ_ENTRY(Waiter) entry;
};

/* Takes the first message, which is there from the start. */
int link_receive_secrets(int channel, Secrets *secrets);

/* Ends the loop when the sampler is gone. */
int link_new(sd_event *loop, int channel, LinkHooks hooks, Link **ret);

/* False if the latest answer is fresh enough; else the waiter is woken later, and must stay. */
bool link_wait(Link *link, Waiter *waiter);

/* The latest answers, which the link keeps. NULL if there is none, or no memory. */
View *link_view(const Link *link);
Body *link_metrics(Link *link, TextFormat format, bool gzip);
Body *link_document(const Link *link, Topic topic);

bool link_is_ready(const Link *link);
/* False while the sampler has left a request unanswered for long, or cannot make a snapshot. */
bool link_is_healthy(const Link *link);
