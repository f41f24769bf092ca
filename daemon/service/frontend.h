/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/sampler.h"

/* The sampler's side of serving HTTP: the listeners, the web process, and the answers to it. */

typedef struct Frontend Frontend;

/* Makes the body of /api/pmus, on a worker thread. */
typedef int (*PmuDescriber)(const char *sysfs, Buffer *out);

/* The sampler must be configured before the loop runs. */
int frontend_new(sd_event *loop, Sampler *sampler, PmuDescriber describe_pmus, Frontend **ret,
                 Error *error);
/* Frees the ports. Takes NULL. */
void frontend_free(Frontend *frontend);
DEFINE_CLEANUP(Frontend, frontend_free)

/* If an address cannot be had, nothing has changed. */
int frontend_configure(Frontend *frontend, Config *config, Error *error);

/* 0 while there is no web process. */
pid_t frontend_web_pid(const Frontend *frontend);

/* For the sampler's `refreshed` hook. */
void frontend_refreshed(Frontend *frontend);
/* Something has changed that clients should see at once, not after max_age. */
void frontend_outdate(Frontend *frontend);
