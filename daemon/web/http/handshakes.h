/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "web/http/clients.h"

/* libmicrohttpd 0.9.75 asks to be run without pause for as long as a TLS handshake waits for its
 * peer. This suspends such connections, until their socket is ready. */
typedef struct Handshakes {
    sd_event *loop;
    void (*woken)(void *userdata); /* after one has been resumed */
    void *userdata;
} Handshakes;

void park_waiting_handshakes(Handshakes *handshakes, const Clients *clients);
