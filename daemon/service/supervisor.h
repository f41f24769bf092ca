/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "config/settings.h"
#include "ipc/channel.h"

/* Keeps a web process running, and holds the sampler's end of the channel to it. */

typedef struct Supervisor Supervisor;

typedef struct SupervisorHooks {
    /* A new process has started. So far it has been sent only the secrets. */
    void (*started)(void *userdata);
    void (*requested)(Topic topic, void *userdata);
    void *userdata;
} SupervisorHooks;

/* SIGCHLD must be blocked. The process starts in the loop's next pass. */
int supervisor_new(sd_event *loop, SupervisorHooks hooks, Config *config, Supervisor **ret);
/* Kills the process and waits for it. Accepts NULL. */
void supervisor_free(Supervisor *supervisor);

/* If the user or the secrets have changed, the process finishes its requests and a new one takes
 * over. The old one ignores any listeners that it is sent from then on. */
void supervisor_configure(Supervisor *supervisor, Config *config);

/* Does nothing while there is no process. A process that stops reading messages is replaced. */
void supervisor_send(Supervisor *supervisor, const Message *message,
                     const Descriptors *descriptors);

/* Returns 0 while there is no process. */
pid_t supervisor_pid(const Supervisor *supervisor);
