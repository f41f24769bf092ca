/* SPDX-License-Identifier: MIT */
#include "cli/commands.h"
#include "cli/trial.h"
#include "web/render/counters.h"
#include "web/render/formats.h"

static int take_view(Sampler *sampler, View **ret) {
    SnapshotInfo info;
    int r = sampler_publish(sampler, &info);

    return r < 0 ? r : view_from_file(sampler->publication.fd, info, ret);
}

static bool has_counted(const View *view) {
    FOREACH(family, view->layout.families, view->layout.header.n_families)
        if (family->section != 0 && view_has_values(view, family))
            return true;
    return false;
}

static int print_view(View *view, bool json) {
    CLEANUP(counter_stream_done) CounterStream counters = {view_ref(view)};
    CLEANUP(metric_stream_done)
    MetricStream metrics = {view_ref(view), FORMAT_TEXT, .now = now_usec()};
    AUTO_BUFFER Buffer text = {0};

    if (json)
        counter_stream_next(&counters, SIZE_MAX, &text);
    else
        metric_stream_next(&metrics, SIZE_MAX, &text);
    return print_buffer(&text);
}

int command_once(const Invocation *invocation) {
    CLEANUP(config_unrefp) Config *config = invocation_config(invocation);
    CLEANUP(trial_done) Trial trial = {0};
    CLEANUP(view_unrefp) View *view = NULL;

    if (!config)
        return EXIT_FAILURE;
    int r = trial_run(&trial, config, invocation->collectors);
    if (r >= 0)
        r = take_view(&trial.sampler, &view);
    if (r < 0) {
        log_errno(r, "Cannot sample");
        return EXIT_FAILURE;
    }

    int status = print_view(view, invocation->json);

    if (has_counted(view))
        return status;
    log_error("Nothing could be counted.");
    return EXIT_FAILURE;
}
