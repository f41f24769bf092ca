/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "config/settings.h"

/* Accepts connections and drives libmicrohttpd from the event loop. The listening sockets and all
 * that is served come over the channel. The server is never freed, so the secrets must last as long
 * as the process. */
int server_start(sd_event *loop, int channel, const Secrets *secrets);
