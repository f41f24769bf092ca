/* SPDX-License-Identifier: MIT */
/* Refuses `peaks` and `derived.NAME` that would be wrong on every machine. */
#include "sampler/analysis.h"

#include <errno.h>

#include "config/spelling.h"
#include "metrics/naming.h"

/* An event may be named as it is written, or as in its metric's name. */
static int check_input(const Check *check, const char *input, Origin origin) {
    AUTO_FREE char *name = metric_name(check->section->name, input, NULL);
    Spelling spelling = {.word = input};

    if (!name)
        return -ENOMEM;
    if (check->events_vary ||
        (check->events.n > 0 &&
         bsearch(&input, check->events.items, check->events.n, sizeof(char *), compare_texts)) ||
        check_is_claimed(check, name))
        return 0;
    FOREACH(event, check->events.items, check->events.n)
        spelling_offer(&spelling, *event);
    return refuse_at(
        check->error, origin, "[%s] has no event '%.100s'%s%s", check->section->name, input,
        strchr(input, '-') && !spelling_hint(&spelling)[0] ? "; a minus needs spaces around it"
                                                           : "",
        spelling_hint(&spelling));
}

static int check_derived(Check *check, const Item *item) {
    CLEANUP(expression_done) Expression expression = {0};
    size_t n_events = 0;

    int r = expression_parse(item->text, &expression, check->error);
    if (r == -EINVAL)
        return refuse_at(check->error, item->origin, "derived.%s: %s", item->name,
                         check->error->text);
    FOREACH(input, expression.inputs.items, expression.inputs.n)
        if (r >= 0 && !streq(*input, SECONDS_INPUT) && ++n_events)
            r = check_input(check, *input, item->origin);
    return r >= 0 && n_events == 0
               ? refuse_at(check->error, item->origin, "derived.%s names no event", item->name)
               : r;
}

static int check_peak_names(const Check *check, const Item *item) {
    static const char *const suffixes[] = {PEAK_SUFFIX, RATES_SUFFIX};

    FOREACH(suffix, suffixes, ELEMENTSOF(suffixes)) {
        AUTO_FREE char *name = metric_name(check->section->name, item->text, *suffix);
        if (!name)
            return -ENOMEM;
        if (check_is_claimed(check, name))
            return refuse_at(check->error, item->origin,
                             "two metrics would be named %s; rename the one that is no peak's",
                             name);
    }
    return 0;
}

int analysis_check(Check *check) {
    const SectionConfig *section = check->section;
    int r = 0;

    if (section->enabled == ENABLED_NO)
        return 0;
    if (check->events.n > 0)
        qsort(check->events.items, check->events.n, sizeof(char *), compare_texts);
    if (section->peaks.n > 0 && section->peak_window < section->interval)
        return refuse_at(check->error, section->peaks.items->origin,
                         "peak_window is shorter than the interval");

    for (size_t i = 0; r >= 0 && i < section->peaks.n; i++)
        r = check_input(check, section->peaks.items[i].text, section->peaks.items[i].origin);
    for (size_t i = 0; r >= 0 && i < section->derived.n; i++)
        r = check_derived(check, &section->derived.items[i]);
    for (size_t i = 0; r >= 0 && i < section->derived.n; i++) {
        AUTO_FREE char *name = metric_name(section->name, section->derived.items[i].name, NULL);

        r = name ? check_metric(check, name, NULL, NULL, section->derived.items[i].origin)
                 : -ENOMEM;
    }
    for (size_t i = 0; r >= 0 && i < section->peaks.n; i++)
        r = check_peak_names(check, &section->peaks.items[i]);
    return r;
}
