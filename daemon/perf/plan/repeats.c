/* SPDX-License-Identifier: MIT */
#include "perf/plan/repeats.h"

#include "metrics/naming.h"
#include "perf/plan/written_events.h"

/* An event under the name of its metric, or under the one that it is written with. */
typedef struct Named {
    char *name;
    EventSpec *spec;
} Named;

/* Sorted by name, and within one name those in groups come first. */
typedef struct Names {
    Named *items;
    size_t n;
} Names;

static void names_done(Names *names) {
    FOREACH(named, names->items, names->n)
        free(named->name);
    free(names->items);
}

static int compare_named(const void *a, const void *b) {
    const Named *x = a, *y = b;
    int order = strcmp(x->name, y->name);

    if (order == 0)
        order = (x->spec->group == 0) - (y->spec->group == 0);
    return order != 0 ? order : (x->spec > y->spec) - (x->spec < y->spec);
}

/* Takes the name. */
static int names_add(Names *names, char *name, EventSpec *spec) {
    Named *named = name ? APPEND(names->items, names->n) : NULL;

    if (!named) {
        free(name);
        return -ENOMEM;
    }
    *named = (Named){name, spec};
    return 0;
}

/* The same for events that feed the same series. `cpu` is the only core PMU where there is one. */
static char *identify(const Collector *const *collectors, const SectionConfig *section,
                      const EventSpec *spec) {
    AUTO_FREE char *name = written_metric_name(collectors, section, spec);
    bool has_pmu = spec->form == FORM_PMU && !streq(spec->base, "cpu");

    return name ? format_text("%s %s", name, has_pmu ? spec->base : "") : NULL;
}

/* The n-th copies on each PMU get one name, and so one metric. */
static int make_repeat(const Named *named, size_t prefix_length, size_t n) {
    const char *name = named->name + prefix_length;

    named->spec->is_repeat = true;
    named->spec->given_name = format_text("%.*s copy %zu", (int)strcspn(name, " "), name, n);
    return named->spec->given_name ? 0 : -ENOMEM;
}

int mark_repeats(const Collector *const *collectors, const SectionConfig *section,
                 EventSpecs *specs) {
    AUTO_FREE char *prefix = metric_name(section->name, "", NULL);
    CLEANUP(names_done) Names names = {0};
    int r = prefix ? 0 : -ENOMEM;

    FOREACH(spec, specs->items, specs->n)
        if (r >= 0 && !spec->given_name && spec->form != FORM_BUNDLE && !event_spec_is_glob(spec))
            r = names_add(&names, identify(collectors, section, spec), spec);
    SORT(names.items, names.n, compare_named);

    for (size_t i = 1, first = 0; r >= 0 && i < names.n; i++) {
        if (!streq(names.items[first].name, names.items[i].name))
            first = i;
        else if (names.items[i].spec->group != names.items[i - 1].spec->group) {
            names.items[first].spec->has_repeats = true;
            r = make_repeat(&names.items[i], strlen(prefix) + 1, i - first + 1);
        }
    }
    return r;
}

/* The members of groups, under each name that a derived value may know them by. */
static int list_members(const Discovery *discovery, const EventSpecs *specs, Names *names) {
    int r = 0;

    FOREACH(spec, specs->items, specs->n) {
        EventSpec plain = *spec;

        if (r < 0 || spec->group == 0)
            continue;
        if (spec->is_repeat)
            plain.given_name = NULL;
        r = names_add(names, written_metric_name(discovery->collectors, discovery->section, &plain),
                      spec);
        if (r >= 0 && !plain.given_name)
            r = names_add(names, metric_name(discovery->section->name, spec->text, NULL), spec);
    }
    SORT(names->items, names->n, compare_named);
    return r;
}

/* The number of the first whose name is not before this one. */
static size_t lower_bound(const Names *names, const char *name) {
    size_t low = 0, high = names->n;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (strcmp(names->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define MEMBERS_FOREACH(i, names, wanted)       \
    for (size_t i = lower_bound(names, wanted); \
         i < (names)->n && streq((names)->items[i].name, wanted); i++)

/* `spelled` has the inputs as metric_name() spells them. A tie goes to the earlier group. */
static int choose_group(const Names *members, const Strings *spelled, size_t n_specs) {
    AUTO_FREE unsigned *votes = calloc(n_specs + 1, sizeof(unsigned));
    unsigned best = 0;

    if (!votes)
        return -ENOMEM;
    FOREACH(input, spelled->items, spelled->n) {
        unsigned last = 0;

        MEMBERS_FOREACH(i, members, *input) {
            unsigned group = members->items[i].spec->group;

            votes[group] += group != last;
            last = group;
            if (votes[group] > votes[best] || (votes[group] == votes[best] && group < best))
                best = group;
        }
    }
    return (int)best;
}

static int add_own_counts(const char *section, const Names *members, const Strings *inputs,
                          size_t n_specs, List *own) {
    AUTO_STRINGS Strings spelled = {0};

    FOREACH(input, inputs->items, inputs->n) {
        AUTO_FREE char *name = metric_name(section, *input, NULL);

        if (!name || strings_add(&spelled, name) < 0)
            return -ENOMEM;
    }

    int group = choose_group(members, &spelled, n_specs);
    for (size_t input = 0; group > 0 && input < spelled.n; input++)
        MEMBERS_FOREACH(i, members, spelled.items[input]) {
            const EventSpec *spec = members->items[i].spec;

            if (spec->group == (unsigned)group && spec->is_repeat &&
                list_add(own, inputs->items[input], spec->given_name, (Origin){0}) < 0)
                return -ENOMEM;
        }
    return MIN(group, 0);
}

int find_own_counts(Discovery *discovery, const EventSpecs *specs) {
    const List *derived = &discovery->section->derived;
    CLEANUP(derived_names_done) DerivedNames others = {0};
    CLEANUP(names_done) Names members = {0};
    OwnCounts *own = &discovery->own_counts;
    bool has_repeats = false;

    FOREACH(spec, specs->items, specs->n)
        has_repeats |= spec->is_repeat;
    if (!has_repeats)
        return 0;

    int r = list_members(discovery, specs, &members);
    if (r >= 0)
        r = derived_names_init(&others, discovery->section);
    for (size_t i = 0; r >= 0 && i < derived->n; i++) {
        CLEANUP(expression_done) Expression expression = {0};
        List *list = APPEND(own->items, own->n);

        r = list ? derived_parse(&others, &derived->items[i], &expression, &(Error){0}) : -ENOMEM;
        if (r >= 0)
            r = add_own_counts(discovery->section->name, &members, &expression.inputs, specs->n,
                               list);
    }
    return r;
}
