/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"

/* Something that a plan depends on, other than the machine's CPUs and PMUs. */
typedef struct Watch {
    uint64_t identity; /* of the thing and its state; a plan keeps one watch for each */
    void *data;
    /* Asked on a worker thread twice a second. True brings about a new discovery. */
    bool (*has_changed)(void *data, const Config *config);
    void (*release)(void *data);
} Watch;
