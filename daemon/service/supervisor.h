/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "config/settings.h"
#include "ipc/channel.h"

/* Keeps a web process running, and holds the sampler's end of the channel to it. */

typedef struct Supervisor Supervisor;

typedef struct SupervisorHooks {
    /* There is a new process, which has been told only the secrets. */
    void (*started)(void *userdata);
    void (*requested)(Topic topic, void *userdata);
    void *userdata;
} SupervisorHooks;

/* SIGCHLD must be blocked. The process starts in the loop's next pass. */
int supervisor_new(sd_event *loop, SupervisorHooks hooks, Config *config, Supervisor **ret);
/* Ends the process, and waits for that. Takes NULL. */
void supervisor_free(Supervisor *supervisor);

/* If its user or its secrets differ, the process finishes its requests and a new one takes over.
 * The old one ignores any listeners that it is sent from then on. */
void supervisor_configure(Supervisor *supervisor, Config *config);

/* Does nothing while there is no process. One that does not take its messages is replaced. */
void supervisor_send(Supervisor *supervisor, const Message *message,
                     const Descriptors *descriptors);

/* 0 while there is none. */
pid_t supervisor_pid(const Supervisor *supervisor);
