/* SPDX-License-Identifier: MIT */
/* pmud with `soft`, and a collector whose series need no descriptors: ten metrics of max_targets
 * cgroups on ten CPUs, which grow by amounts of every size. */
#include <stdio.h>

#include "cli/arguments.h"
#include "ipc/channel.h"
#include "metrics/naming.h"
#include "sampler/section.h"
#include "targets/cgroups.h"
#include "web/web.h"

#define N_METRICS 10
#define N_CPUS 10

extern const Collector soft_collector;

typedef struct Synthetic {
    Source source;
    Input *inputs;
    size_t n;
    uint64_t random;
} Synthetic;

static int attach(Input *input, Source *source, size_t index) {
    AUTO_BUFFER Buffer labels = {0};
    char name[64], cgroup[64];

    (void)snprintf(name, sizeof(name), "pmud_synthetic_event_%zu", index % N_METRICS);
    (void)snprintf(cgroup, sizeof(cgroup), "/system.slice/unit-%zu.service",
                   index / N_METRICS / N_CPUS);
    cgroup_labels(cgroup, &labels);
    labels_add_number(&labels, "cpu", (long long)(index / N_METRICS % N_CPUS));
    return input_attach(
        input, &source->section->services->store,
        &(Metric){name, METRIC_COUNTER, "Invented.", .event = name, .owner = &source->metrics},
        buffer_text(&labels));
}

static void done(Source *source) {
    Synthetic *self = (Synthetic *)source;

    FOREACH(input, self->inputs, self->n)
        input_detach(input);
    free(TAKE_PTR(self->inputs));
    self->n = 0;
}

static int prepare(Source *source, void *plan, const Round *round) {
    size_t wanted = source->section->settings->max_targets * N_METRICS * N_CPUS;
    Synthetic *self = (Synthetic *)source;
    int r = 0;

    if (self->inputs)
        return 0;
    if (!(self->inputs = calloc(wanted, sizeof(Input))))
        return -ENOMEM;
    for (; r >= 0 && self->n < wanted; self->n++) {
        r = attach(&self->inputs[self->n], source, self->n);
        input_set_state(&self->inputs[self->n], INPUT_MEASURED);
    }
    if (r < 0)
        done(source);
    return r;
}

static void settle(Source *source, const Round *round) {
    source->settled = true;
}

static void sample(Source *source, const Round *round) {
    Synthetic *self = (Synthetic *)source;

    for (size_t i = 0; i < self->n; i++) {
        self->random = self->random * UINT64_C(6364136223846793005) + 1;
        series_add(self->inputs[i].series,
                   (Reading){self->random >> (32 + 3 * (i % N_METRICS)), 1, 1});
    }
    source_sampled(source, round);
}

int main(int argc, char **argv) {
    static const SourceOps ops = {sizeof(Synthetic), .prepare = prepare, .commit = settle,
                                  .update = settle,  .sample = sample,   .done = done};
    static const char *const keys[] = {"max_targets", NULL};
    static const Collector collector = {{"synthetic", keys}, {{&ops}}};

    if (streq(argv[0], WEB_PROCESS_NAME))
        return web_main(argc, argv);
    return run_command_line(argc, argv,
                            (const Collector *const[]){&collector, &soft_collector, NULL});
}
