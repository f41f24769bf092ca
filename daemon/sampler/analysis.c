/* SPDX-License-Identifier: MIT */
#include "sampler/analysis.h"

#include <errno.h>

#include "base/log.h"
#include "metrics/naming.h"
#include "sampler/section.h"

/* The section's families, by event and by their name with and without its unit. */
typedef struct Alias {
    IndexKey key;
    Family *family;
    char text[];
} Alias;

static void alias_free(IndexKey *key, void *userdata) {
    free(CONTAINER_OF(key, Alias, key));
}

static void aliases_done(Index *aliases) {
    index_walk(aliases, alias_free, NULL);
    index_done(aliases);
}

static int add_alias(Index *aliases, Family *family, const char *text, size_t length) {
    AUTO_FREE Alias *alias = calloc(1, sizeof(Alias) + length + 1);
    if (!alias)
        return -ENOMEM;

    alias->key.text = memcpy(alias->text, text, length);
    alias->family = family;
    int r = index_add(aliases, &alias->key);
    if (r >= 0)
        alias = NULL;
    return r == -EEXIST ? 0 : r;
}

static int gather_aliases(const Section *section, Index *aliases) {
    Family *family;

    FOREACH(source, section->sources, section->n_sources)
        TAILQ_FOREACH(family, &(*source)->metrics.families, link) {
            size_t length = strlen(family->name),
                   unit = family->unit && endswith(family->name, family->unit)
                              ? strlen(family->unit) + 1
                              : 0;

            if (add_alias(aliases, family, or_empty(family->event),
                          strlen(or_empty(family->event))) < 0 ||
                add_alias(aliases, family, family->name, length) < 0 ||
                add_alias(aliases, family, family->name, length - unit) < 0)
                return -ENOMEM;
        }
    return 0;
}

static Family *find_input(const Section *section, const Index *aliases, const char *input) {
    AUTO_FREE char *name = metric_name(section->name, input, NULL);
    const Alias *alias = INDEX_FIND(aliases, input, Alias, key);

    if (!alias && name)
        alias = INDEX_FIND(aliases, name, Alias, key);
    return alias ? alias->family : NULL;
}

static void complain(Section *section, const char *key, const char *name, const char *problem) {
    AUTO_FREE char *text = format_text("%s '%s' has no series: %s", key, name, problem);
    Strings *logged = &section->analysis.complaints;

    if (text && !section->outdated && !strings_contain(logged, text) &&
        strings_add(logged, text) >= 0)
        log_warning("[%s] %s.", section->name, text);
}

/* An event that the section knows of says for itself why it is not counted. */
static Family *find_or_complain(Section *section, const Index *aliases, const char *key,
                                const char *input) {
    Family *family = find_input(section, aliases, input);
    const EventStatus *status;

    if (family || section->state != SECTION_UP)
        return family;
    TAILQ_FOREACH(status, &section->events.list, link)
        if (status->verdict.state != EVENT_COUNTING && status->verdict.state != EVENT_ABSENT)
            return NULL;
    complain(section, key, input, "no such event is counted on this machine");
    return NULL;
}

static int bind_peaks(Section *section, const Index *aliases) {
    const List *names = &section->settings->peaks;
    AUTO_FREE Family **families = calloc(names->n + 1, sizeof(Family *));
    size_t n = 0;

    FOREACH(item, names->items, families ? names->n : 0) {
        Family *family = find_or_complain(section, aliases, "The peak of", item->text);

        FOREACH(earlier, families, n)
            family = *earlier == family ? NULL : family;
        if (family && family->type != METRIC_COUNTER)
            complain(section, "The peak of", item->text, "it is a level, not a count");
        else if (family)
            families[n++] = family;
    }
    int r = peaks_bind(&section->analysis.peaks, families, n, &section->analysis.metrics,
                       section->settings->peak_window);
    return families ? r : -ENOMEM;
}

static int bind_derived(Section *section, const Index *aliases, Derived *derived) {
    const Strings *names = &derived->expression.inputs;
    Family *inputs[EXPRESSION_STEPS_MAX] = {0};

    for (size_t i = 0; i < names->n; i++)
        if (!streq(names->items[i], SECONDS_INPUT))
            inputs[i] = find_or_complain(section, aliases, "The input", names->items[i]);
    return derived_bind(derived, inputs, &section->services->store, &section->analysis.metrics);
}

static void drop_derived(Analysis *analysis) {
    FOREACH(derived, analysis->derived, analysis->n_derived)
        derived_done(derived);
    free(TAKE_PTR(analysis->derived));
    analysis->n_derived = 0;
    config_unref(TAKE_PTR(analysis->config));
}

static int take_settings(Section *section) {
    Analysis *analysis = &section->analysis;

    drop_derived(analysis);
    strings_done(&analysis->complaints);
    if (!analysis->metrics.section)
        metric_owner_init(&analysis->metrics, section->name, section->collector->type.name);

    FOREACH(item, section->settings->derived.items, section->settings->derived.n) {
        Derived *derived = APPEND(analysis->derived, analysis->n_derived);

        if (!derived || expression_parse(item->text, &derived->expression, &(Error){0}) < 0) {
            drop_derived(analysis);
            return -ENOMEM;
        }
        derived->item = item;
    }
    analysis->config = config_ref(section->config);
    return 0;
}

static void bind_all(Section *section, uint64_t versions) {
    Analysis *analysis = &section->analysis;
    int result = analysis->config == section->config ? 0 : take_settings(section);
    CLEANUP(aliases_done) Index aliases = {0};

    /* Without them, too, what was bound has to be let go of. */
    result = gather_aliases(section, &aliases) < 0 ? -ENOMEM : result;
    int r = bind_peaks(section, &aliases);

    result = r < 0 ? r : result;
    FOREACH(derived, analysis->derived, analysis->n_derived)
        if ((r = bind_derived(section, &aliases, derived)) < 0)
            result = r;

    if (result == -EEXIST)
        complain(section, "Some peak or derived value of", section->name,
                 "its name is taken by another metric");
    if (result == -EDQUOT)
        complain(section, "Some peak or derived value of", section->name,
                 "pmud has too many series");
    analysis->versions = result == -ENOMEM ? UINT64_MAX : versions;
}

void analysis_update(Section *section, const MetricOwner *clock) {
    Analysis *analysis = &section->analysis;
    uint64_t versions = 2 * section->state + section->outdated;

    if (!analysis->metrics.section && section->settings->peaks.n == 0 &&
        section->settings->derived.n == 0)
        return;

    FOREACH(source, section->sources, section->n_sources)
        versions += (*source)->metrics.version << 8;
    if (analysis->config != section->config || analysis->versions != versions)
        bind_all(section, versions);

    if (clock)
        peaks_tick(&analysis->peaks, clock);
    peaks_show(&analysis->peaks, now_usec());
    FOREACH(derived, analysis->derived, analysis->n_derived)
        derived_evaluate(derived);
}

void analysis_done(Analysis *analysis) {
    drop_derived(analysis);
    peaks_done(&analysis->peaks);
    strings_done(&analysis->complaints);
}
