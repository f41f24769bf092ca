/* SPDX-License-Identifier: MIT */
/* pmud with `soft`, and a collector whose series need no descriptors: ten metrics of max_targets
 * cgroups on ten CPUs, which grow by amounts of every size. */
#include <stdio.h>

#include "cli/commands.h"
#include "ipc/channel.h"
#include "sampler/source.h"
#include "targets/cgroups.h"
#include "targets/selection.h"
#include "web/web.h"

#define N_METRICS 10
#define N_CPUS 10

extern const Collector soft_collector;

typedef struct Synthetic {
    Source source;
    Series **series;
    size_t n;
    uint64_t random;
} Synthetic;

static int acquire(Source *source, size_t index, Series **ret) {
    LabelBuilder labels = {0};
    char name[64], cgroup[64];

    (void)snprintf(name, sizeof(name), "pmud_synthetic_event_%zu", index % N_METRICS);
    (void)snprintf(cgroup, sizeof(cgroup), "/system.slice/unit-%zu.service",
                   index / N_METRICS / N_CPUS);
    AUTO_FREE Label *of_cgroup = cgroup_labels(cgroup);
    if (!of_cgroup)
        return -ENOMEM;
    labels_add_all(&labels, of_cgroup);
    labels_add_number(&labels, LABEL_PLACE, "cpu", (long long)(index / N_METRICS % N_CPUS));
    return series_acquire(&source->services->store, &source->metrics,
                          &(Metric){name, METRIC_COUNTER, "Invented.", .event = name}, labels.items,
                          ret);
}

static void done(Source *source) {
    Synthetic *self = (Synthetic *)source;

    FOREACH(series, self->series, self->n)
        series_release(series);
    free(TAKE_PTR(self->series));
    self->n = 0;
}

static int prepare(Source *source, Discovery *discovery) {
    size_t wanted = discovery->section->max_targets * N_METRICS * N_CPUS;
    Synthetic *self = (Synthetic *)source;
    int r = 0;

    if (self->series)
        return 0;
    if (!(self->series = calloc(wanted, sizeof(Series *))))
        return -ENOMEM;
    for (; r >= 0 && self->n < wanted; self->n++)
        r = acquire(source, self->n, &self->series[self->n]);
    if (r < 0)
        done(source);
    return r;
}

static void settle(Source *source) {
    source->settled = true;
}

static bool grow(Source *source) {
    Synthetic *self = (Synthetic *)source;

    for (size_t i = 0; i < self->n; i++) {
        self->random = self->random * UINT64_C(6364136223846793005) + 1;
        series_set(self->series[i],
                   self->series[i]->total + (self->random >> (32 + 3 * (i % N_METRICS))));
    }
    return true;
}

int main(int argc, char **argv) {
    static const SourceOps ops = {sizeof(Synthetic), .prepare = prepare, .commit = settle,
                                  .read = grow, .done = done};
    static const char *const keys[] = {"max_targets", NULL};
    static const Collector collector = {{"synthetic", keys}, {{&ops}}};

    if (streq(argv[0], WEB_PROCESS_NAME))
        return web_main(argc, argv);
    return run_command_line(argc, argv,
                            (const Collector *const[]){&collector, &soft_collector, NULL});
}
