/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "config/settings.h"

/* Accepts connections and drives libmicrohttpd from the event loop. It gets its listeners, and all
 * that it serves, over the channel. It and its parts last as long as the process, and so must the
 * secrets. */
int server_start(sd_event *loop, int channel, const Secrets *secrets);
