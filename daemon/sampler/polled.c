/* SPDX-License-Identifier: MIT */
#include "sampler/polled.h"

#include <errno.h>

#include "sampler/check.h"
#include "sampler/section.h"

#define DORMANT_INTERVAL (5 * SECOND)

typedef struct PolledSource PolledSource;

typedef struct ReadJob {
    Job job;
    PolledSource *source; /* NULL once it is gone */
    const FileDriver *driver;
    Config *config;
    const SectionConfig *section;
    Round round;
    Readout readout;
} ReadJob;

struct PolledSource {
    Source source;
    WorkQueue *queue;
    ReadJob *job;
    bool stale; /* it has not been read since it was last set up */
    Ledger ledger;
    Ballot ballot;
};

static int check(const void *driver, Check *check) {
    const FileDriver *polled = driver;

    check->events_vary = true;
    return polled->check ? polled->check(check) : 0;
}

static int list(const void *driver, Discovery *discovery, Strings *events) {
    const FileDriver *polled = driver;

    return polled->list ? polled->list(discovery, events) : 0;
}

/* Each readout finds what there is, so there is nothing to plan. */
static int discovery(const void *driver, Discovery *discovery, void **ret_plan) {
    const FileDriver *polled = driver;

    return polled->discovery ? polled->discovery(discovery) : 0;
}

static int prepare(Source *source, void *plan, const Round *round) {
    PolledSource *self = (PolledSource *)source;

    if (!self->queue)
        self->queue = work_queue_new(source->section->services->workers);
    return self->queue ? 0 : -ENOMEM;
}

static void commit(Source *source, const Round *round) {
    ((PolledSource *)source)->stale = true;
}

static void run_read(Job *base) {
    ReadJob *job = CONTAINER_OF(base, ReadJob, job);

    job->round.now = now_usec();
    job->driver->read(job->config, job->section, &job->readout);
}

static void take_readout(PolledSource *self, Readout *readout, const Round *round) {
    Source *source = &self->source;
    Section *section = source->section;
    int r = ledger_apply(&self->ledger, &section->services->store, &source->metrics, readout);

    if (r < 0)
        readout_fail(readout, "*", false, explain_ledger_failure(r));
    if (ballot_replace(&self->ballot, &section->events, readout) || !source->settled || self->stale)
        source_wants_update(source);
    source->poll_interval = readout->n_figures == 0 ? DORMANT_INTERVAL : 0;
    source_sampled(source, round);
}

static void read_done(Job *base) {
    AUTO_FREE ReadJob *job = CONTAINER_OF(base, ReadJob, job);

    if (job->source) {
        job->source->job = NULL;
        take_readout(job->source, &job->readout, &job->round);
    }
    readout_done(&job->readout);
    config_unref(job->config);
}

/* Without memory, the next timer tries again. */
static void start_read(Source *source, const Round *round) {
    PolledSource *self = (PolledSource *)source;
    const Section *section = source->section;

    if (!self->queue || self->job || !(self->job = malloc(sizeof(ReadJob))))
        return;
    *self->job = (ReadJob){{.run = run_read, .done = read_done},
                           self,
                           source->driver,
                           config_ref(section->config),
                           section->settings,
                           *round};
    self->stale = false;
    source->sampling_since = round->now;
    source->next_poll = round->now + DORMANT_INTERVAL;
    work_queue_submit(self->queue, &self->job->job);
}

static void update(Source *source, const Round *round) {
    PolledSource *self = (PolledSource *)source;

    source->settled = !self->stale;
    if (self->stale)
        start_read(source, round);
    ballot_cast(&self->ballot);
}

static void sample(Source *source, const Round *round) {
    if (source->poll_interval == 0)
        start_read(source, round);
    else
        source_sampled(source, round);
}

static void done(Source *source) {
    PolledSource *self = (PolledSource *)source;

    if (self->job)
        self->job->source = NULL;
    work_queue_release(self->queue);
    ledger_done(&self->ledger);
    ballot_done(&self->ballot);
}

const SourceOps polled_source = {
    .size = sizeof(PolledSource),
    .check = check,
    .list = list,
    .discovery = discovery,
    .prepare = prepare,
    .commit = commit,
    .update = update,
    .sample = sample,
    .poll = start_read,
    .done = done,
};
