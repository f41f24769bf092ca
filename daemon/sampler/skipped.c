/* SPDX-License-Identifier: MIT */
#include "sampler/skipped.h"

#include "base/log.h"
#include "metrics/naming.h"

void skipped_report(Skipped *skipped, const Section *section, size_t n, const char *example,
                    const char *remedy) {
    static const Metric metric = {
        "pmud_targets_skipped", METRIC_GAUGE,
        "Targets that match, but are left out in whole or in part for lack of room."};
    AUTO_BUFFER Buffer labels = {0};

    if (!section_has_targets(section->settings)) {
        skipped_done(skipped);
        return;
    }
    if (!skipped->metric.series) {
        labels_add(&labels, "section", section->name);
        (void)input_attach(&skipped->metric, &section->services->store, &metric,
                           buffer_text(&labels));
    }
    input_set_value(&skipped->metric, n);
    if (n > 0 && !TAKE(skipped->logged, true))
        log_warning("[%s] Targets left out: %zu, such as '%s'. Remedy: %s.", section->name, n,
                    example, remedy);
}

void skipped_done(Skipped *skipped) {
    input_forget(&skipped->metric);
}
