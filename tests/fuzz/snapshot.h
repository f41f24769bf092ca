/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/histogram.h"
#include "metrics/publish.h"

static inline void must(int r) {
    assert(r >= 0);
}

/* A snapshot of the section `soft`, with a series of each kind. It is made once. */
static inline const Publication *example_snapshot(void) {
    const Metric metrics[] = {
        {"pmud_soft_a"},
        {"pmud_soft_b", METRIC_GAUGE},
        {"pmud_soft_c", METRIC_AGE},
        {"pmud_soft_d", METRIC_HISTOGRAM, .buckets = {1, 4, 3}},
        {"pmud_soft_e_seconds", METRIC_HISTOGRAM, "Help.", "seconds", 1e-9,
         .buckets = SECONDS_BUCKETS},
    };
    static Publication publication = {.fd = -1};
    static MetricOwner owner;
    static Store store;
    static char name[] = "soft";

    if (publication.fd >= 0)
        return &publication;
    metric_owner_init(&owner, name, name);
    must(store_init(&store));
    FOREACH(metric, metrics, ELEMENTSOF(metrics)) {
        Series *series;

        must(series_acquire(&store, &owner, metric, LABELS({"cpu", "0"}), &series));
        if (metric->buckets.native)
            for (unsigned bin = 0; bin < 8; bin += 2)
                must(histogram_add(series, bin, 1, bin));
        else if (metric->type == METRIC_HISTOGRAM)
            series_observe(series, 2);
        else
            series_set(series, 1);
        series_show(series, true);
    }
    metric_owner_tick(&owner, now_usec());
    must(publish(&publication, &store,
                 &(Config){.sections = &(SectionConfig){.name = name}, .n_sections = 1}));
    return &publication;
}
