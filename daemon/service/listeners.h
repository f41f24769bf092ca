/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "ipc/channel.h"

/* The sockets that the web process accepts on. The sampler holds them too, so that clients queue
 * instead of being refused while the web process starts again. Start from {0}. */

typedef struct Listeners {
    Descriptors descriptors;
    Address addresses[LISTENERS_MAX]; /* as configured, so a port may be 0 */
    bool activated; /* systemd passed the sockets, so the `listen` setting does not apply */
    bool announced[LISTENERS_MAX];
    bool with_tls, exposed; /* as last announced */
} Listeners;

/* Takes the sockets that systemd has passed, if any. */
int listeners_activate(Listeners *listeners, Error *error);

/* Changes over to the addresses. Returns 1 if the sockets changed. On failure none has. */
int listeners_update(Listeners *listeners, const List *wanted, Error *error);

/* Logs new addresses, and warns when other hosts become able to read without credentials. */
void listeners_announce(Listeners *listeners, const Config *config);
void listeners_done(Listeners *listeners);
