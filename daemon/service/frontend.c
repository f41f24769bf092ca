/* SPDX-License-Identifier: MIT */
#include "service/frontend.h"

#include "base/loop.h"

static void tell(Frontend *frontend, MessageKind kind, const Descriptors *descriptors) {
    supervisor_send(&frontend->supervisor,
                    &(Message){.kind = kind, .info.ready = frontend->sampler->ready}, descriptors);
}

/* `fd` may be -1. */
static void answer(Frontend *frontend, Topic topic, int result, SnapshotInfo info, int fd) {
    info.ready = frontend->sampler->ready;
    if (!frontend->asked[topic])
        return;
    frontend->asked[topic] = false;
    supervisor_send(&frontend->supervisor, &(Message){MESSAGE_ANSWER, topic, MIN(result, 0), info},
                    &(Descriptors){{fd}, fd >= 0});
}

static void answer_document(Frontend *frontend, Topic topic, int result, const Buffer *body,
                            usec_t as_of) {
    AUTO_CLOSE int fd =
        result < 0 ? result : sealed_file("pmud-document", body->data, body->length);

    answer(frontend, topic, fd,
           (SnapshotInfo){.fresh_until = as_of + frontend->sampler->config->max_age}, fd);
}

static void continue_document(Frontend *frontend, Topic topic) {
    Document *document = &frontend->documents[topic];

    int r = document_add_slice(document, frontend->sampler, topic);
    if (r == -EAGAIN) {
        timer_set(frontend->slice_timer, 0);
        return;
    }
    answer_document(frontend, topic, r, &document->body, document->started_at);
    document_done(document);
}

static int on_slice_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    Frontend *frontend = userdata;

    for (Topic topic = 0; topic < N_TOPICS; topic++)
        if (frontend->asked[topic] && topic != TOPIC_VALUES && topic != TOPIC_PMUS)
            continue_document(frontend, topic);
    return 0;
}

static void discard_documents(Frontend *frontend) {
    FOREACH(document, frontend->documents, N_TOPICS)
        document_done(document);
}

void frontend_refreshed(Frontend *frontend) {
    const Publication *publication = &frontend->sampler->publication;
    SnapshotInfo info = {0};

    if (!frontend->asked[TOPIC_VALUES])
        return;
    process_metrics_update(&frontend->process_metrics, frontend->supervisor.pid);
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

static void run_pmu_job(Job *job) {
    Frontend *frontend = CONTAINER_OF(job, Frontend, pmu_job);

    frontend->pmus.failed |= describe_pmus(frontend->pmu_config->sysfs, &frontend->pmus) < 0;
}

static void finish_pmu_job(Job *job) {
    Frontend *frontend = CONTAINER_OF(job, Frontend, pmu_job);

    answer_document(frontend, TOPIC_PMUS, frontend->pmus.failed ? -EIO : 0, &frontend->pmus,
                    now_usec());
    buffer_done(&frontend->pmus);
    config_unref(TAKE_PTR(frontend->pmu_config));
}

static void start_pmu_job(Frontend *frontend) {
    if (frontend->pmu_config)
        return;
    frontend->pmu_config = config_ref(frontend->sampler->config);
    frontend->pmu_job = (Job){run_pmu_job, finish_pmu_job};
    work_queue_submit(frontend->queue, &frontend->pmu_job);
}

static void on_requested(Supervisor *supervisor, Topic topic) {
    Frontend *frontend = CONTAINER_OF(supervisor, Frontend, supervisor);

    if (frontend->asked[topic])
        return;
    frontend->asked[topic] = true;
    if (topic == TOPIC_VALUES)
        sampler_refresh(frontend->sampler);
    else if (topic == TOPIC_PMUS)
        start_pmu_job(frontend);
    else
        continue_document(frontend, topic);
}

static void on_started(Supervisor *supervisor) {
    Frontend *frontend = CONTAINER_OF(supervisor, Frontend, supervisor);

    memset(frontend->asked, 0, sizeof(frontend->asked));
    discard_documents(frontend);
    frontend->generation = 0;
    tell(frontend, MESSAGE_LISTENERS, &frontend->listeners.descriptors);
}

int frontend_init(Frontend *frontend, sd_event *loop, Sampler *sampler, Error *error) {
    *frontend =
        (Frontend){sampler, .supervisor = {on_started, on_requested}, .queue = work_queue_new()};
    if (supervisor_init(&frontend->supervisor, loop) < 0 || !frontend->queue ||
        timer_new(loop, on_slice_timer, frontend, &frontend->slice_timer) < 0 ||
        process_metrics_init(&frontend->process_metrics, &sampler->services.store) < 0)
        return -ENOMEM;
    return listeners_activate(&frontend->listeners, error);
}

void frontend_done(Frontend *frontend) {
    if (!frontend->sampler)
        return;
    listeners_done(&frontend->listeners);
    supervisor_done(&frontend->supervisor);
    sd_event_source_unref(frontend->slice_timer);
    discard_documents(frontend);
    work_queue_release(frontend->queue);
    process_metrics_done(&frontend->process_metrics);
}

int frontend_configure(Frontend *frontend, Config *config, Error *error) {
    int r = listeners_update(&frontend->listeners, &config->listen, error);
    if (r < 0)
        return r;

    listeners_announce(&frontend->listeners, config);
    /* First, so that no new address is served under the old rules. */
    supervisor_configure(&frontend->supervisor, config);
    if (r > 0)
        tell(frontend, MESSAGE_LISTENERS, &frontend->listeners.descriptors);
    return 0;
}

void frontend_outdate(Frontend *frontend) {
    discard_documents(frontend); /* those under way start again */
    tell(frontend, MESSAGE_OUTDATED, NULL);
}
