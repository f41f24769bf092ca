/* SPDX-License-Identifier: MIT */
/* pmud with `soft`, and two collectors whose series need no descriptors. `synthetic` has ten
 * metrics of max_targets cgroups on ten CPUs, which grow by amounts of every size. `histograms` has
 * those of `shapes` that its events name, for max_targets cgroups. */
#include <stdio.h>

#include "cli/commands.h"
#include "ipc/channel.h"
#include "metrics/histogram.h"
#include "metrics/naming.h"
#include "sampler/check.h"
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

/* Each read observes the values so many times. Those of the Nth cgroup are N times as large. */
static const struct Shape {
    const char *event, *name, *unit;
    struct {
        uint64_t value, times;
    } observations[4];
} shapes[] = {
    {"wait", "wait", "seconds", {{100000, 60}, {3000000, 35}, {50000000, 5}}},
    {"size", "size", "bytes", {{0, 10}, {512, 50}, {4096, 35}, {3000000, 5}}},
    {"idle", "idle", "seconds"},
    {"wide", "wide", "seconds", {{100, 1}, {10000000000, 1}}},
    {"plain-wait", "wait_seconds", NULL, {{7, 1}}},
};

static const struct Shape *find_shape(const char *event) {
    FOREACH(shape, shapes, ELEMENTSOF(shapes))
        if (streq(shape->event, event))
            return shape;
    return NULL;
}

static int acquire_histogram(Source *source, const char *event, size_t target, Series **ret) {
    const struct Shape *shape = find_shape(event);
    char cgroup[64];

    if (!shape)
        return -EINVAL;
    (void)snprintf(cgroup, sizeof(cgroup), "/%zu", target + 1);
    bool is_time = streq(or_empty(shape->unit), "seconds");
    AUTO_FREE char *name = metric_name(source->metrics.section, shape->name, shape->unit);
    Metric metric = {name,
                     METRIC_HISTOGRAM,
                     "Invented.",
                     shape->unit,
                     is_time ? 1e-9 : 1,
                     event,
                     .buckets = is_time ? SECONDS_BUCKETS : SIZE_BUCKETS};

    return name ? series_acquire(&source->services->store, &source->metrics, &metric,
                                 LABELS({"cgroup", cgroup, LABEL_TARGET}), ret)
                : -ENOMEM;
}

static int check_histograms(const void *driver, Check *check) {
    check->events_vary = true;
    return 0;
}

static int prepare_histograms(Source *source, Discovery *discovery) {
    const List *events = &discovery->section->events;
    size_t wanted = events->n * discovery->section->max_targets;
    Synthetic *self = (Synthetic *)source, next = {.series = calloc(wanted + 1, sizeof(Series *))};
    int r = next.series ? 0 : -ENOMEM;

    for (; r >= 0 && next.n < wanted; next.n++)
        r = acquire_histogram(source, events->items[next.n % events->n].text, next.n / events->n,
                              &next.series[next.n]);
    done(r < 0 ? &next.source : source);
    if (r < 0)
        return r;
    self->series = next.series;
    self->n = next.n;
    return 0;
}

static bool observe(Source *source) {
    Synthetic *self = (Synthetic *)source;
    uint64_t bounds[2][HISTOGRAM_BINS];

    histogram_bounds(false, bounds[false]);
    histogram_bounds(true, bounds[true]);
    FOREACH(slot, self->series, self->n) {
        Series *series = *slot;
        const struct Shape *shape = find_shape(series->family->event);
        uint64_t factor = strtoull(series_labels(series)->value + 1, NULL, 10);

        FOREACH(seen, shape->observations, ELEMENTSOF(shape->observations)) {
            uint64_t value = seen->value * factor;
            unsigned bin = 0;

            while (bounds[series->scale != 1][bin] < value)
                bin++;
            (void)histogram_add(series, bin, seen->times, seen->times * value);
        }
        series_show(series, true);
    }
    return true;
}

int main(int argc, char **argv) {
    static const SourceOps ops = {sizeof(Synthetic), .prepare = prepare, .commit = settle,
                                  .read = grow, .done = done};
    static const char *const keys[] = {"max_targets", NULL};
    static const Collector collector = {{"synthetic", keys}, {{&ops}}};
    static const SourceOps histogram_ops = {
        sizeof(Synthetic), .check = check_histograms, .prepare = prepare_histograms,
        .commit = settle,  .read = observe,           .done = done};
    static const char *const histogram_keys[] = {"max_targets", "events", NULL};
    static const Collector histograms = {{"histograms", histogram_keys, .on_request = true},
                                         {{&histogram_ops}}};

    if (streq(argv[0], WEB_PROCESS_NAME))
        return web_main(argc, argv);
    return run_command_line(
        argc, argv, (const Collector *const[]){&collector, &histograms, &soft_collector, NULL});
}
