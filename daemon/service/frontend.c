/* SPDX-License-Identifier: MIT */
#include "service/frontend.h"

#include <errno.h>

#include "base/file.h"
#include "base/log.h"
#include "service/documents.h"
#include "service/listeners.h"
#include "service/process_metrics.h"
#include "service/supervisor.h"

typedef struct PmuJob {
    Job job;
    Frontend *frontend;
    PmuDescriber describe;
    Config *config;
    Buffer body;
    int result;
} PmuJob;

struct Frontend {
    sd_event *loop;
    Sampler *sampler;
    Listeners listeners;
    Supervisor *supervisor;
    ProcessMetrics process_metrics;
    bool asked[N_TOPICS];
    bool failing;        /* the last snapshot could not be made */
    uint64_t generation; /* of the snapshot file that the web process has */
    PmuDescriber describe_pmus;
    WorkQueue *queue;
    PmuJob *pmu_job;
};

static void tell(Frontend *frontend, MessageKind kind, const Descriptors *descriptors) {
    if (frontend->supervisor)
        supervisor_send(frontend->supervisor,
                        &(Message){.kind = kind, .info.ready = frontend->sampler->ready},
                        descriptors);
}

/* `fd` may be -1. */
static void answer(Frontend *frontend, Topic topic, int result, SnapshotInfo info, int fd) {
    info.ready = frontend->sampler->ready;
    if (!frontend->asked[topic])
        return;
    frontend->asked[topic] = false;
    supervisor_send(frontend->supervisor, &(Message){MESSAGE_ANSWER, topic, MIN(result, 0), info},
                    &(Descriptors){{fd}, fd >= 0});
}

static void answer_document(Frontend *frontend, Topic topic, int result, const Buffer *body) {
    AUTO_CLOSE int fd =
        result < 0 ? result : sealed_file("pmud-document", body->data, body->length);

    answer(frontend, topic, fd,
           (SnapshotInfo){.fresh_until = now_usec() + frontend->sampler->config->max_age}, fd);
}

void frontend_refreshed(Frontend *frontend) {
    const Publication *publication = &frontend->sampler->publication;
    SnapshotInfo info = {0};

    if (!frontend->asked[TOPIC_VALUES])
        return;
    process_metrics_update(&frontend->process_metrics, supervisor_pid(frontend->supervisor));
    int r = sampler_publish(frontend->sampler, &info);
    bool is_new = r >= 0 && frontend->generation != publication->generation;

    if (r >= 0)
        frontend->generation = publication->generation;
    if (r < 0 && !frontend->failing)
        log_errno(r, "Scrapes fail until there is room for a snapshot of the series");
    else if (r >= 0 && frontend->failing)
        log_info("Scrapes are answered again.");
    frontend->failing = r < 0;
    answer(frontend, TOPIC_VALUES, r, info, is_new ? publication->fd : -1);
}

static void run_pmu_job(Job *base) {
    PmuJob *job = CONTAINER_OF(base, PmuJob, job);

    job->result = job->describe(job->config->sysfs, &job->body);
}

static void free_pmu_job(Job *base) {
    PmuJob *job = CONTAINER_OF(base, PmuJob, job);

    buffer_done(&job->body);
    config_unref(job->config);
    free(job);
}

static void finish_pmu_job(Job *base) {
    PmuJob *job = CONTAINER_OF(base, PmuJob, job);

    job->frontend->pmu_job = NULL;
    answer_document(job->frontend, TOPIC_PMUS, job->result, &job->body);
    free_pmu_job(base);
}

static void start_pmu_job(Frontend *frontend) {
    if (frontend->pmu_job)
        return;
    PmuJob *job = frontend->pmu_job = malloc(sizeof(PmuJob));
    if (!job) {
        answer_document(frontend, TOPIC_PMUS, -ENOMEM, NULL);
        return;
    }
    *job = (PmuJob){{run_pmu_job, finish_pmu_job, free_pmu_job},
                    frontend,
                    frontend->describe_pmus,
                    config_ref(frontend->sampler->config)};
    work_queue_submit(frontend->queue, &job->job);
}

static void on_requested(Topic topic, void *userdata) {
    Frontend *frontend = userdata;
    AUTO_BUFFER Buffer body = {0};

    if (frontend->asked[topic])
        return;
    frontend->asked[topic] = true;
    if (topic == TOPIC_VALUES)
        sampler_refresh(frontend->sampler);
    else if (topic == TOPIC_PMUS)
        start_pmu_job(frontend);
    else if (topic == TOPIC_SECTIONS)
        answer_document(frontend, topic, describe_sections(frontend->sampler, &body), &body);
    else
        answer_document(frontend, topic,
                        describe_resources(frontend->sampler, topic == TOPIC_RESOURCES, &body),
                        &body);
}

static void on_started(void *userdata) {
    Frontend *frontend = userdata;

    memset(frontend->asked, 0, sizeof(frontend->asked));
    frontend->generation = 0;
    tell(frontend, MESSAGE_LISTENERS, &frontend->listeners.descriptors);
}

int frontend_new(sd_event *loop, Sampler *sampler, PmuDescriber describe_pmus, Frontend **ret,
                 Error *error) {
    CLEANUP(frontend_freep) Frontend *frontend = malloc(sizeof(Frontend));

    if (!frontend)
        return -ENOMEM;
    *frontend = (Frontend){.loop = loop,
                           .sampler = sampler,
                           .describe_pmus = describe_pmus,
                           .queue = work_queue_new(sampler->services.workers)};
    int r = frontend->queue
                ? process_metrics_init(&frontend->process_metrics, &sampler->services.store)
                : -ENOMEM;
    if (r >= 0)
        r = listeners_activate(&frontend->listeners, error);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(frontend);
    return 0;
}

void frontend_free(Frontend *frontend) {
    if (!frontend)
        return;
    listeners_done(&frontend->listeners);
    supervisor_free(frontend->supervisor);
    CANCEL_JOB(frontend->pmu_job);
    work_queue_release(frontend->queue);
    process_metrics_done(&frontend->process_metrics);
    free(frontend);
}

int frontend_configure(Frontend *frontend, Config *config, Error *error) {
    int r = listeners_update(&frontend->listeners, &config->listen, error);
    if (r < 0)
        return r;

    listeners_announce(&frontend->listeners, config);
    if (!frontend->supervisor)
        return supervisor_new(frontend->loop, (SupervisorHooks){on_started, on_requested, frontend},
                              config, &frontend->supervisor);
    /* First, so that no new address is served under the old rules. */
    supervisor_configure(frontend->supervisor, config);
    if (r > 0)
        tell(frontend, MESSAGE_LISTENERS, &frontend->listeners.descriptors);
    return 0;
}

pid_t frontend_web_pid(const Frontend *frontend) {
    return supervisor_pid(frontend->supervisor);
}

void frontend_outdate(Frontend *frontend) {
    tell(frontend, MESSAGE_OUTDATED, NULL);
}
