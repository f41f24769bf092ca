/* SPDX-License-Identifier: MIT */
#include "service/daemon.h"

#include <malloc.h>

#include "base/log.h"
#include "base/signals.h"
#include "base/timer.h"
#include "perf/event/catalog.h"
#include "service/control.h"
#include "service/documents.h"
#include "service/frontend.h"
#include "service/notify.h"
#include "service/reload.h"

/* A stop gives up on the workers when none has finished anything for this long. */
#define STOP_TIMEOUT (5 * SECOND)
#define FAILED_PASSES_TOLERATED 10

typedef struct Daemon {
    sd_event *loop;
    Sampler *sampler;
    Frontend *frontend;
    Reloader *reloader;
    Control *control;
    Notifier notifier;
    bool logged_ready;
    unsigned stop_signals; /* the first stops the daemon, the second ends the wait for workers */
} Daemon;

static void on_settled(void *userdata) {
    Daemon *daemon = userdata;

    (void)malloc_trim(0); /* return the memory that discovery used to the kernel */
    reloader_settled(daemon->reloader);
    if (!daemon->logged_ready)
        log_info("Ready.");
    daemon->logged_ready = true;
}

static void on_refreshed(void *userdata) {
    frontend_refreshed(((Daemon *)userdata)->frontend);
}

static void on_released(void *userdata) {
    Daemon *daemon = userdata;

    frontend_outdate(daemon->frontend);
    control_confirm_pause(daemon->control);
}

static void set_paused(bool paused, void *userdata) {
    Daemon *daemon = userdata;

    sampler_set_paused(daemon->sampler, paused);
    frontend_outdate(daemon->frontend);
}

static int write_status(Buffer *out, void *userdata) {
    json_write(describe_status(((Daemon *)userdata)->sampler), out);
    return out->failed ? -ENOMEM : 0;
}

static int apply_config(Config *config, Error *error, void *userdata) {
    Daemon *daemon = userdata;

    int r = frontend_configure(daemon->frontend, config, error);
    if (r < 0)
        return r;
    r = sampler_configure(daemon->sampler, config);
    if (r >= 0)
        control_listen(daemon->control, config->control_socket);
    else if (daemon->sampler->config)
        (void)frontend_configure(daemon->frontend, daemon->sampler->config, &(Error){0});
    return r;
}

static void on_reloaded(uint64_t ticket, const char *refusal, void *userdata) {
    Daemon *daemon = userdata;

    frontend_outdate(daemon->frontend);
    daemon->notifier.config_refused = reloader_was_refused(daemon->reloader);
    notifier_update(&daemon->notifier);
    control_answer(daemon->control, ticket, refusal);
}

static uint64_t request_reload(void *userdata) {
    return reloader_request(((Daemon *)userdata)->reloader);
}

static pid_t web_pid(void *userdata) {
    return frontend_web_pid(((Daemon *)userdata)->frontend);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    Daemon *daemon = userdata;

    if (info->ssi_signo != SIGHUP)
        daemon->stop_signals++;
    else if (daemon->reloader)
        (void)reloader_request(daemon->reloader);
    return 0;
}

static int start(Daemon *daemon, const ConfigFile *file, const Collector *const *collectors,
                 Error *error) {
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, 0};

    (void)signal(SIGPIPE, SIG_IGN);
    expect_children();
    int r = sd_event_new(&daemon->loop);
    if (r >= 0)
        r = handle_signals(daemon->loop, handled, on_signal, daemon);
    if (r >= 0)
        r = sampler_new(daemon->loop, collectors,
                        (SamplerHooks){on_settled, on_refreshed, on_released, daemon},
                        &daemon->sampler);
    if (r >= 0)
        r = frontend_new(daemon->loop, daemon->sampler, describe_pmus, &daemon->frontend, error);
    if (r >= 0)
        r = notifier_init(&daemon->notifier, daemon->loop, daemon->sampler);
    if (r < 0)
        return r;

    daemon->control = control_new(
        daemon->loop, (ControlHooks){request_reload, set_paused, write_status, web_pid, daemon});
    if (!daemon->control)
        return -ENOMEM;
    r = reloader_new(daemon->loop, daemon->sampler, file,
                     (ReloadHooks){apply_config, on_reloaded, daemon}, &daemon->reloader);
    return r < 0 ? r : reloader_start(daemon->reloader, error);
}

/* A pass of the loop that fails, for lack of memory say, leaves its events to the next one. */
static int run_until_stopped(Daemon *daemon) {
    unsigned failures = 0;

    while (daemon->stop_signals == 0) {
        int r = sd_event_run(daemon->loop, NEVER);

        /* After a failure, sd-event does not arm its clock again until some timer is set. */
        if (r < 0)
            timer_set(daemon->sampler->services.timer, 0);
        failures = r < 0 ? failures + 1 : 0;
        if (failures > FAILED_PASSES_TOLERATED)
            return r;
    }
    return 0;
}

/* Exiting would close the descriptors too, but then nothing could tell systemd that a slow stop is
 * making progress. */
static void wait_for_workers(Daemon *daemon) {
    usec_t progress_at = 0, told_at = 0;
    size_t left = SIZE_MAX;

    while (sampler_is_closing(daemon->sampler) && daemon->stop_signals < 2) {
        size_t pending = workers_pending(daemon->sampler->services.workers);
        usec_t now = now_usec();

        if (pending != left)
            progress_at = now;
        left = pending;
        if (now - progress_at > STOP_TIMEOUT) {
            log_warning("A call into the kernel does not return; stopping without it.");
            return;
        }
        if (now - told_at > SECOND) {
            told_at = now;
            notify_stopping(left, 2 * STOP_TIMEOUT);
        }
        if (sd_event_run(daemon->loop, SECOND) < 0)
            return;
    }
}

/* Frees the ports first, so that the next pmud can bind them while tracepoints still close. */
static void stop(Daemon *daemon) {
    frontend_free(TAKE_PTR(daemon->frontend));
    control_free(TAKE_PTR(daemon->control));
    reloader_free(TAKE_PTR(daemon->reloader));
    notifier_done(&daemon->notifier);
    if (daemon->sampler) {
        sampler_stop(daemon->sampler);
        wait_for_workers(daemon);
        sampler_free(daemon->sampler);
    }
    sd_event_unref(daemon->loop);
}

int daemon_run(const ConfigFile *file, const Collector *const *collectors) {
    CLEANUP(stop) Daemon daemon = {0};
    Error error = {0};

    /* Worker threads come and go, and each would leave a malloc arena of its own behind. */
    (void)mallopt(M_ARENA_MAX, 1);
    int r = start(&daemon, file, collectors, &error);
    if (r >= 0)
        r = run_until_stopped(&daemon);
    if (r < 0)
        log_error("%s", error_text(&error, r));
    return r;
}
