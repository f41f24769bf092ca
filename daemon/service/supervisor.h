/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "config/settings.h"
#include "ipc/channel.h"

/* Keeps a web process running, and holds the sampler's end of the channel to it. */

typedef struct Supervisor Supervisor;
struct Supervisor {
    /* A new process has started. So far it has been sent only the secrets. */
    void (*on_started)(Supervisor *supervisor);
    void (*on_requested)(Supervisor *supervisor, Topic topic);

    sd_event *loop;
    Config *config; /* NULL until the first process is to start */
    pid_t pid;      /* 0 while there is none */
    int channel;
    usec_t started_at;
    sd_event_source *timer, *requests, *exit;
};

/* Set the hooks first. SIGCHLD must be blocked. */
int supervisor_init(Supervisor *supervisor, sd_event *loop);
/* Kills the process and waits for it. */
void supervisor_done(Supervisor *supervisor);

/* The first call has a process started, in the loop's next pass. Later, if the user or the secrets
 * have changed, the process finishes its requests and a new one takes over. The old one ignores any
 * listeners that it is sent from then on. */
void supervisor_configure(Supervisor *supervisor, Config *config);

/* Does nothing while there is no process. A process that stops reading messages is replaced. */
void supervisor_send(Supervisor *supervisor, const Message *message,
                     const Descriptors *descriptors);
