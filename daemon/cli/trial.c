/* SPDX-License-Identifier: MIT */
#include "cli/trial.h"

#include "base/loop.h"

static const int stop_signals[] = {SIGHUP, SIGINT, SIGTERM, 0};

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata) {
    ((Trial *)userdata)->signal = (int)info->ssi_signo;
    return 0;
}

int trial_step(Trial *trial, usec_t timeout) {
    int r = sd_event_run(trial->loop, timeout);
    return trial->signal != 0 ? -EINTR : r;
}

int trial_run(Trial *trial, Config *config, const Collector *const *collectors) {
    int r = sd_event_new(&trial->loop);

    if (r >= 0)
        r = handle_signals(trial->loop, stop_signals, on_signal, trial);
    if (r >= 0)
        r = sampler_init(&trial->sampler, trial->loop, collectors);
    if (r >= 0)
        r = sampler_configure(&trial->sampler, config);
    while (r >= 0 && !sampler_has_rates(&trial->sampler))
        r = trial_step(trial, NEVER);
    return r;
}

void trial_done(Trial *trial) {
    sigset_t blocked = signal_set(stop_signals);

    sampler_stop(&trial->sampler);
    while (workers_pending() > 0 && sd_event_run(trial->loop, SECOND) > 0)
        continue;
    sampler_done(&trial->sampler);
    sd_event_unref(trial->loop);
    (void)sigprocmask(SIG_UNBLOCK, &blocked, NULL);
    if (trial->signal != 0)
        (void)raise(trial->signal);
}
