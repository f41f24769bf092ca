/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/sampler.h"
#include "service/documents.h"
#include "service/listeners.h"
#include "service/process_metrics.h"
#include "service/supervisor.h"

/* The sampler's side of serving HTTP: the listeners, the web process, and the answers to it. */

/* It must last as long as the process, since a worker may be stuck with it. */
typedef struct Frontend {
    Sampler *sampler;
    Listeners listeners;
    Supervisor supervisor;
    ProcessMetrics process_metrics;
    bool asked[N_TOPICS];
    bool failing;        /* the last snapshot could not be made */
    uint64_t generation; /* of the snapshot file that the web process has */
    WorkQueue *queue;
    Document documents[N_TOPICS];
    sd_event_source *slice_timer;

    /* A worker has these while it describes the PMUs. */
    Job pmu_job;
    Config *pmu_config; /* NULL unless it does */
    Buffer pmus;
} Frontend;

/* The sampler must be configured before the loop runs. */
int frontend_init(Frontend *frontend, sd_event *loop, Sampler *sampler, Error *error);
/* Frees the ports. Does nothing to one that is all 0. */
void frontend_done(Frontend *frontend);

/* If an address cannot be had, nothing has changed. */
int frontend_configure(Frontend *frontend, Config *config, Error *error);

/* For the sampler's on_refreshed(). */
void frontend_refreshed(Frontend *frontend);
/* Something has changed that clients should see at once, not after max_age. */
void frontend_outdate(Frontend *frontend);
