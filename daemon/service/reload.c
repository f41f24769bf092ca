/* SPDX-License-Identifier: MIT */
#include "service/reload.h"

#include <errno.h>

#include "base/log.h"
#include "config/secrets.h"
#include "config/watch.h"
#include "sampler/check.h"

typedef struct LoadJob {
    Job job;
    Reloader *reloader;
    const ConfigFile *file;
    const Collector *const *collectors;
    uint64_t ticket; /* 0 if nobody asked */
    Config *config;
    Error error;
    int result;
} LoadJob;

struct Reloader {
    sd_event *loop;
    Sampler *sampler;
    const ConfigFile *file;
    ReloadHooks hooks;
    WorkQueue *queue;
    Watch *watch;
    struct {
        char *path;
        Watch *watch;
    } secrets[N_SECRETS];
    Series *success_metric;
    Error refusal; /* of the last reload */

    uint64_t asked, started, applied; /* the latest ticket to have come that far */
    bool edited;
    bool loading;
    /* It is there from the start, so that no request is answered before it has its ticket. */
    LoadJob *job;
};

static void load_next(Reloader *reloader);

static void on_edited(void *userdata) {
    Reloader *reloader = userdata;

    reloader->edited = true;
    load_next(reloader);
}

static int set_watching(Reloader *reloader, bool on) {
    if (!on)
        watch_free(TAKE_PTR(reloader->watch));
    if (!on || reloader->watch)
        return 0;
    return watch_new(reloader->loop, reloader->file->path, on_edited, reloader, &reloader->watch);
}

/* So that a renewed certificate is taken up. With NULL, none is watched. */
static int watch_secrets(Reloader *reloader, const Secrets *secrets) {
    int r = 0;

    for (Secret secret = 0; r >= 0 && secret < N_SECRETS; secret++) {
        const char *path = secrets ? secrets->paths[secret] : NULL;
        __typeof__(reloader->secrets[0]) *file = &reloader->secrets[secret];

        if (path && file->watch && streq(path, file->path))
            continue;
        watch_free(TAKE_PTR(file->watch));
        r = set_text(&file->path, path);
        if (r >= 0 && path)
            r = watch_new(reloader->loop, file->path, on_edited, reloader, &file->watch);
    }
    return r;
}

static bool files_are_quiet(Reloader *reloader) {
    FOREACH(file, reloader->secrets, N_SECRETS)
        if (file->watch && !watch_is_quiet(file->watch))
            return false;
    return reloader->watch && watch_is_quiet(reloader->watch);
}

static int load(const ConfigFile *file, const Collector *const *collectors, Config **ret,
                Error *error) {
    int r = load_checked_config(file, collectors, ret, error);

    return r < 0 ? r : secrets_load(*ret, error);
}

static int apply(Reloader *reloader, Config *config, Error *error) {
    int r = reloader->hooks.apply(config, error, reloader->hooks.userdata);

    if (r < 0)
        return r;
    r = set_watching(reloader, config->watch);
    if (r >= 0)
        r = watch_secrets(reloader, config->watch ? &config->secrets : NULL);
    if (r < 0)
        log_warning("Edits of %s will take 'pmud reload': inotify: %s. Remedy: raise the sysctls "
                    "fs.inotify.*.",
                    reloader->file->path, strerror(-r));
    return 0;
}

/* An edit that somebody also asks to reload is read twice, but is logged once. */
static void conclude(Reloader *reloader, uint64_t ticket, const char *refusal) {
    if (refusal && (ticket != 0 || !streq(refusal, reloader->refusal.text)))
        log_error("Not reloaded: %s", refusal);
    error_format(&reloader->refusal, "%s", or_empty(refusal));
    series_set(reloader->success_metric, !refusal);
    if (!refusal && reloader->sampler->phase != SAMPLER_RUNNING)
        reloader->applied = MAX(reloader->applied, ticket);
    else
        reloader->hooks.finished(ticket, refusal, reloader->hooks.userdata);
}

static void take_result(Reloader *reloader, LoadJob *job) {
    const Config *running = reloader->sampler->config;
    bool automatic = job->ticket == 0;
    int r = job->result;

    /* The file may have been read in the middle of a further edit. */
    if (automatic && !files_are_quiet(reloader))
        return;
    /* The file that has it refused may be about to be written. */
    if ((r >= 0 || job->config) && reloader->watch)
        (void)watch_secrets(reloader, &job->config->secrets);
    if (automatic && r >= 0)
        r = config_check_unasked_change(running, job->config, reloader->file, &job->error);
    if (r >= 0 && (!automatic || job->config->digest != running->digest ||
                   !secrets_equal(&job->config->secrets, &running->secrets))) {
        r = apply(reloader, job->config, &job->error);
        if (r >= 0)
            log_info("Reloaded %s%s.", reloader->file->path, automatic ? " after an edit" : "");
    }
    conclude(reloader, job->ticket, r < 0 ? error_text(&job->error, r) : NULL);
}

static void run_load(Job *base) {
    LoadJob *job = CONTAINER_OF(base, LoadJob, job);

    job->result = load(job->file, job->collectors, &job->config, &job->error);
}

static void free_load(Job *base) {
    LoadJob *job = CONTAINER_OF(base, LoadJob, job);

    config_unref(job->config);
    free(job);
}

static void finish_load(Job *base) {
    LoadJob *job = CONTAINER_OF(base, LoadJob, job);
    Reloader *reloader = job->reloader;

    take_result(reloader, job);
    config_unref(TAKE_PTR(job->config));
    reloader->loading = false;
    load_next(reloader);
}

/* One at a time, and none while a caller waits to hear that the last one is in force. */
static void load_next(Reloader *reloader) {
    bool asked = reloader->asked > reloader->started;

    if (reloader->loading || reloader->applied != 0 || (!asked && !reloader->edited))
        return;
    uint64_t ticket = asked ? reloader->asked : 0;

    reloader->started = reloader->asked;
    reloader->edited = false;

    reloader->loading = true;
    *reloader->job = (LoadJob){{run_load, finish_load, free_load},
                               reloader,
                               reloader->file,
                               reloader->sampler->services.collectors,
                               ticket};
    work_queue_submit(reloader->queue, &reloader->job->job);
}

uint64_t reloader_request(Reloader *reloader) {
    if (reloader->watch)
        watch_forget_writers(reloader->watch);
    FOREACH(file, reloader->secrets, N_SECRETS)
        if (file->watch)
            watch_forget_writers(file->watch);
    reloader->asked++;
    load_next(reloader);
    return reloader->asked;
}

bool reloader_was_refused(const Reloader *reloader) {
    return reloader->refusal.text[0];
}

void reloader_settled(Reloader *reloader) {
    uint64_t ticket = reloader->applied;

    reloader->applied = 0;
    reloader->hooks.finished(ticket, NULL, reloader->hooks.userdata);
    load_next(reloader);
}

int reloader_start(Reloader *reloader, Error *error) {
    CLEANUP(config_unrefp) Config *config = NULL;

    /* Before the file is read, so that no edit falls in between. */
    (void)set_watching(reloader, true);
    int r = load(reloader->file, reloader->sampler->services.collectors, &config, error);
    return r < 0 ? r : apply(reloader, config, error);
}

int reloader_new(sd_event *loop, Sampler *sampler, const ConfigFile *file, ReloadHooks hooks,
                 Reloader **ret) {
    static const Metric metric = {
        "pmud_config_last_reload_successful", METRIC_GAUGE,
        "0 if the configuration was refused, and an older one is in force."};
    CLEANUP(reloader_freep) Reloader *reloader = malloc(sizeof(Reloader));

    if (!reloader)
        return -ENOMEM;
    *reloader = (Reloader){loop, sampler, file, hooks, work_queue_new(sampler->services.workers)};
    reloader->job = malloc(sizeof(LoadJob));
    if (!reloader->queue || !reloader->job ||
        series_acquire(&sampler->services.store, NULL, &metric, NULL, &reloader->success_metric) <
            0)
        return -ENOMEM;
    series_set(reloader->success_metric, 1);
    *ret = TAKE_PTR(reloader);
    return 0;
}

void reloader_free(Reloader *reloader) {
    if (!reloader)
        return;
    if (reloader->loading)
        CANCEL_JOB(reloader->job);
    else
        free(reloader->job);
    watch_free(reloader->watch);
    (void)watch_secrets(reloader, NULL);
    work_queue_release(reloader->queue);
    series_release(&reloader->success_metric);
    free(reloader);
}
