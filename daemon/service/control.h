/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "base/buffer.h"

#include "base/error.h"

/* The control socket, for root and for the sampler's own user. A caller sends one datagram with a
 * command, and gets one back: CONTROL_OK or CONTROL_FAILED, then a text. */

#define CONTROL_OK '+'
#define CONTROL_FAILED '-'
#define CONTROL_RELOAD "reload"
/* Only for root. It is answered once the hardware is free, and lasts until the caller hangs up. */
#define CONTROL_PAUSE "pause"
/* The answer comes with the descriptor of a JSON document. */
#define CONTROL_STATUS "status"

typedef struct Control Control;

typedef struct ControlHooks {
    /* Returns a ticket for control_answer(). */
    uint64_t (*reload)(void *userdata);
    /* With true for each caller that asks, and with false when the last has gone. */
    void (*pause)(bool paused, void *userdata);
    int (*status)(Buffer *out, void *userdata);
    /* The web process, which may have the sampler's user but is not to be obeyed. */
    pid_t (*web_pid)(void *userdata);
    void *userdata;
} ControlHooks;

/* NULL when memory runs out. It does not listen yet. */
Control *control_new(sd_event *loop, ControlHooks hooks);
/* Takes NULL. */
void control_free(Control *control);

/* Listens at the path in place of any other; callers stay connected. pmud can do without the
 * socket, so a failure is only logged. */
void control_listen(Control *control, const char *path);

/* Answers the callers whose ticket is this one or older. `refusal` is NULL for success. */
void control_answer(Control *control, uint64_t ticket, const char *refusal);
/* Answers the callers that wait for a pause. */
void control_confirm_pause(Control *control);
