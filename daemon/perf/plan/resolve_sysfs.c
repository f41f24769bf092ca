/* SPDX-License-Identifier: MIT */
#include "perf/plan/driver.h"

#include <inttypes.h>

#include "config/spelling.h"

#define SEE_FORMATS "see /api/pmus for the PMU's terms"

/* The term that stands for an event, as opposed to a field that is set to 1. */
static const Item *find_alias_term(const Pmu *pmu, const List *terms) {
    FOREACH(term, terms->items, terms->n)
        if (!term->text && pmu_field(pmu, term->name, &(Field){0}) == -ENOENT)
            return term;
    return NULL;
}

static Failure *apply_term(const Pmu *pmu, const Item *term, Encoding *encoding) {
    uint64_t value = 1;
    Field field;

    int r = pmu_field(pmu, term->name, &field);
    if (r == -ENOENT && is_sampling_term(term->name))
        return NULL;
    if (r == -ENOENT) {
        Spelling spelling = {.word = term->name};

        FOREACH(format, pmu->formats.items, pmu->formats.n)
            spelling_offer(&spelling, format->name);
        return failure_new(REASON_NOT_FOUND, 0, SEE_FORMATS, "%s has no term '%s'%s", pmu->name,
                           term->name, spelling_hint(&spelling));
    }
    if (r < 0)
        return failure_new(REASON_UNSUPPORTED, 0, "write the event with config= instead",
                           "%s/format/%s is in a form that pmud does not know", pmu->path,
                           term->name);
    if (term->text && streq(term->text, "?"))
        return failure_new(REASON_INVALID, 0, "add the parameter: PMU/EVENT,PARAMETER=VALUE/",
                           "the parameter '%s' needs a value", term->name);
    if (term->text && parse_u64(term->text, &value) < 0)
        return failure_new(REASON_INVALID, 0, SEE_FORMATS, "%s=%s is not a number", term->name,
                           term->text);
    if (field_apply(field, value, encoding) < 0)
        return failure_new(REASON_INVALID, 0, SEE_FORMATS,
                           "%s=%s does not fit: on %s it is 0x%" PRIx64 " at most", term->name,
                           term->text, pmu->name, field_maximum(field));
    return NULL;
}

/* A parameter may have several names for the same bits, such as core and vcpu. */
static bool is_overridden(const Pmu *pmu, const Item *term, const List *written) {
    Field field, other;

    if (streq(or_empty(term->text), "?") && pmu_field(pmu, term->name, &field) >= 0)
        FOREACH(item, written->items, written->n)
            if (pmu_field(pmu, item->name, &other) >= 0 && other.word == field.word &&
                other.mask == field.mask)
                return true;
    return list_find(written, term->name);
}

/* A term that is written overrides the alias's term of that name. */
static Failure *encode(const Pmu *pmu, const char *alias_terms, const List *written,
                       const Item *alias_term, Encoding *encoding) {
    CLEANUP(list_done) List terms = {0};
    Failure *failure = NULL;
    Error error = {0};

    int r = terms_parse(or_empty(alias_terms), &terms, &error);
    if (r < 0)
        return r == -ENOMEM
                   ? failure_from_errno(r, "encoding")
                   : failure_new(REASON_UNSUPPORTED, 0, "write the event with its terms instead",
                                 "its terms for %s make no sense: %s", pmu->name, error.text);
    for (size_t i = 0; !failure && i < terms.n; i++)
        if (!is_overridden(pmu, &terms.items[i], written))
            failure = apply_term(pmu, &terms.items[i], encoding);
    for (size_t i = 0; !failure && i < written->n; i++)
        if (&written->items[i] != alias_term)
            failure = apply_term(pmu, &written->items[i], encoding);
    return failure;
}

bool encode_terms(const Pmu *pmu, const char *terms, Encoding *encoding) {
    AUTO_FAILURE Failure *failure = encode(pmu, terms, &(List){0}, NULL, encoding);

    return !failure;
}

bool encode_alias(const Pmu *pmu, const char *name, Encoding *ret) {
    CLEANUP(alias_done) Alias alias = {0};

    *ret = (Encoding){pmu->type};
    return pmu_find_alias(pmu, name) && pmu_read_alias(pmu, name, &alias) >= 0 &&
           encode_terms(pmu, alias.terms, ret);
}

/* Plans the event once, or once for each value of the term that is written as ?. `written` are the
 * terms of the draft's spec. */
static int expand(Planner *planner, Draft *draft, const char *alias_terms, List *written,
                  const Item *alias_term, DraftHandler add) {
    const PerfDriver *driver = planner->driver;
    Item *parameter = NULL;
    unsigned n = 0;
    int r = 0;

    for (size_t i = 0; driver->range_of && n == 0 && i < written->n; i++)
        if (streq(or_empty(written->items[i].text), "?") &&
            (n = driver->range_of(planner, draft->pmu, written->items[i].name)) > 0)
            parameter = &written->items[i];

    for (unsigned i = 0; r >= 0 && i < MAX(n, 1); i++) {
        char value[16], *mark = parameter ? parameter->text : NULL;
        Draft instance = *draft;

        (void)snprintf(value, sizeof(value), "%u", i);
        if (parameter)
            parameter->text = value;
        Failure *failure =
            encode(draft->pmu, alias_terms, written, alias_term, &instance.traits.encoding);
        if (parameter) {
            parameter->text = mark;
            instance.parameter = parameter->name;
            instance.index = i;
        }
        if (failure)
            return plan_failure_on(planner, draft->spec, draft->pmu, failure);
        r = add(planner, &instance);
    }
    return r;
}

/* `alias_name` is the PMU's event that the spec's alias term matched; NULL if it has no such term.
 * `known` describes that event, unless sysfs does. */
static int resolve_event(Planner *planner, const EventSpec *spec, const Pmu *pmu, char *alias_name,
                         const TableEvent *known, DraftHandler add) {
    const Item *written_alias = find_alias_term(pmu, &spec->terms);
    AUTO_FREE Item *terms = calloc(spec->terms.n, sizeof(Item));
    CLEANUP(alias_done) Alias alias = {.scale = 1};
    EventSpec concrete = *spec;
    Item *alias_term = NULL;

    if (!terms)
        return -ENOMEM;
    concrete.base = pmu->name;
    concrete.terms.items = memcpy(terms, spec->terms.items, spec->terms.n * sizeof(Item));
    if (alias_name) {
        alias_term = &terms[written_alias - spec->terms.items];
        alias_term->name = alias_name;
    }

    AUTO_FREE char *text = NULL;
    if (event_spec_is_glob(spec) || is_glob(spec->base)) {
        AUTO_FREE char *joined = event_spec_terms(&concrete);
        size_t length = is_glob(spec->base) ? pmu_stem_length(pmu->name) : strlen(spec->base);

        concrete.text = text = joined ? format_text("%.*s/%s/%s", (int)length,
                                                    is_glob(spec->base) ? pmu->name : spec->base,
                                                    joined, spec->modifiers)
                                      : NULL;
        if (!text)
            return -ENOMEM;
    }

    int r = alias_name && !known ? pmu_read_alias(pmu, alias_name, &alias) : 0;
    if (r < 0)
        return plan_failure_on(
            planner, &concrete, pmu,
            failure_from_errno(r, "%s/events/%s, or its scale or unit", pmu->path, alias_name));

    Draft draft = {
        .spec = &concrete,
        .traits = {.encoding.type = pmu->type, .gauge = alias.snapshot},
        .pmu = pmu,
        .per_package = alias.per_package,
        .unit = known ? known->unit : alias.unit,
        .scale = known ? known->scale : alias.scale,
    };
    return expand(planner, &draft, known ? known->terms : alias.terms, &concrete.terms, alias_term,
                  add);
}

/* Returns the number of events found on the PMU. */
typedef int (*PmuSearch)(Planner *planner, const EventSpec *spec, const Pmu *pmu, DraftHandler add,
                         Spelling *spelling);

/* Among the built-in names, and then in the event table. Globs match only what sysfs has. */
static int resolve_known_name(Planner *planner, const EventSpec *spec, const Pmu *pmu,
                              DraftHandler add, Spelling *spelling) {
    const Item *term = find_alias_term(pmu, &spec->terms);
    const PerfDriver *driver = planner->driver;

    if (!term || is_glob(term->name))
        return 0;
    TableEvent builtin = {
        .terms = driver->builtin_terms ? driver->builtin_terms(planner, pmu, term->name) : NULL,
        .scale = 1};
    const TableEvent *known =
        builtin.terms ? &builtin : name_table_event(planner_table(planner), pmu->name, term->name);

    int r = known ? resolve_event(planner, spec, pmu, term->name, known, add) : 0;
    return r < 0 ? r : known != NULL;
}

static int resolve_on_pmu(Planner *planner, const EventSpec *spec, const Pmu *pmu, DraftHandler add,
                          Spelling *spelling) {
    const Item *term = find_alias_term(pmu, &spec->terms);
    int found = 0, r = 0;

    if (!term) {
        r = resolve_event(planner, spec, pmu, NULL, NULL, add);
        return r < 0 ? r : 1;
    }
    spelling->word = term->name;
    for (size_t i = 0; r >= 0 && i < pmu->aliases.n; i++) {
        char *alias = pmu->aliases.items[i];

        if (strcasecmp(term->name, alias) == 0 || glob_matches(term->name, alias)) {
            r = resolve_event(planner, spec, pmu, alias, NULL, add);
            found++;
        } else if (found == 0)
            spelling_offer(spelling, alias);
    }
    return r < 0 ? r : found;
}

static Failure *explain_no_pmu(const PmuSet *pmus, const char *pattern) {
    Spelling spelling = {.word = pattern};

    FOREACH(name, pmus->names.items, pmus->names.n)
        spelling_offer(&spelling, *name);
    return failure_new(REASON_NOT_FOUND, 0,
                       "load its driver if the hardware is there, or " SEE_LIST,
                       "this machine has no PMU '%s'%s", pattern, spelling_hint(&spelling));
}

/* One spec on its way through the PMUs. */
typedef struct Search {
    const EventSpec *written;
    EventSpec spec; /* in the form PMU/TERMS/ */
    DraftHandler add;
    Spelling spelling;
    bool has_pmu;
} Search;

/* Returns how many events or failures were planned. */
static int search_pmus(Planner *planner, Search *search, PmuSearch on_pmu) {
    bool bare = search->written->form == FORM_NAME;
    PmuSet *pmus = &planner->pmus;
    int found = 0, r = 0;
    const Pmu *pmu;

    for (size_t i = 0; r >= 0 && i < pmus->names.n; i++) {
        const char *name = pmus->names.items[i];

        if (!pmu_name_matches(search->spec.base, name) || !planner_owns_pmu(planner, name))
            continue;
        search->has_pmu = true;
        r = pmu_set_get(pmus, name, &pmu);
        if (r < 0 && !bare) {
            r = plan_failure(planner, search->written,
                             failure_from_errno(r, "the description of the PMU %s", name));
            found++;
        } else if (r >= 0 && (!bare || find_alias_term(pmu, &search->spec.terms) ==
                                           search->spec.terms.items)) {
            r = on_pmu(planner, &search->spec, pmu, search->add, &search->spelling);
            found += MAX(r, 0);
        } else if (r != -ENOMEM)
            r = 0;
    }
    return r < 0 ? r : found;
}

int resolve_in_sysfs(Planner *planner, const EventSpec *written, DraftHandler add) {
    Search search = {written, *written, add, {.word = ""}};
    AUTO_FREE Item *terms = NULL;
    char any_pmu[] = "*";

    if (written->form == FORM_NAME) {
        if (!(terms = calloc(written->terms.n + 1, sizeof(Item))))
            return -ENOMEM;
        terms[0].name = written->base;
        for (size_t i = 0; i < written->terms.n; i++)
            terms[i + 1] = written->terms.items[i];
        search.spec.form = FORM_PMU;
        search.spec.base = any_pmu;
        search.spec.terms = (List){terms, written->terms.n + 1};
    }

    int r = search_pmus(planner, &search, resolve_on_pmu);
    if (r == 0 && !written->is_default)
        r = search_pmus(planner, &search, resolve_known_name);
    if (r != 0 || written->form == FORM_NAME)
        return r;

    Failure *failure =
        !search.has_pmu
            ? explain_no_pmu(&planner->pmus, written->base)
            : planner_blame_table(planner, failure_new(REASON_NOT_FOUND, 0, SEE_LIST,
                                                       "%s has no event '%s'%s", written->base,
                                                       search.spelling.word,
                                                       spelling_hint(&search.spelling)));
    r = plan_failure(planner, written, failure);
    return r < 0 ? r : 1;
}

int resolve_in_sysfs_or_fail(Planner *planner, const EventSpec *written, DraftHandler add) {
    int r = resolve_in_sysfs(planner, written, add);

    if (r != 0)
        return r;
    return plan_failure(
        planner, written,
        planner_blame_table(planner,
                            failure_new(REASON_NOT_FOUND, 0, SEE_LIST,
                                        "no PMU of this machine has an event of this name")));
}

int resolve_text_in_sysfs(Planner *planner, const char *text, DraftHandler add) {
    CLEANUP(event_specs_done) EventSpecs specs = {0};
    const EventSpec *written = planner->written;
    AUTO_FREE char *copy = strdup(text);

    int r = copy ? event_specs_parse(&(Item){.text = copy}, &specs, &(Error){0}) : -ENOMEM;
    if (r >= 0)
        r = set_text(&specs.items->given_name,
                     written->given_name ? written->given_name : written->text);
    return r < 0 ? r : resolve_in_sysfs(planner, specs.items, add);
}

/* Parameters are listed as perf lists them, so that it shows what has to be filled in. */
static int list_alias(const Pmu *pmu, const char *name, Strings *events) {
    CLEANUP(alias_done) Alias alias = {0};
    CLEANUP(list_done) List terms = {0};
    AUTO_BUFFER Buffer text = {0};

    if (pmu_read_alias(pmu, name, &alias) < 0 || terms_parse(alias.terms, &terms, &(Error){0}) < 0)
        return 0;
    buffer_printf(&text, "%s/%s", pmu->name, name);
    FOREACH(term, terms.items, terms.n)
        if (streq(or_empty(term->text), "?"))
            buffer_printf(&text, ",%s=?", term->name);
    buffer_putc(&text, '/');
    return buffer_text(&text) ? strings_add(events, text.data) : -ENOMEM;
}

static bool owns_pmu_of(Planner *planner, const TableEvent *event) {
    FOREACH(name, planner->pmus.names.items, planner->pmus.names.n)
        if (table_pmu_matches(event->pmu, *name))
            return planner_owns_pmu(planner, *name);
    return false;
}

static int list_table(Planner *planner, Strings *events) {
    const NameTable *table = planner_table(planner);
    const char *last = "";

    FOREACH(event, table->events, table->n_events)
        if (!streq(event->name, last) && owns_pmu_of(planner, event) &&
            strings_add(events, last = event->name) < 0)
            return -ENOMEM;
    return 0;
}

int list_in_sysfs(Planner *planner, Strings *events) {
    PmuSet *pmus = &planner->pmus;
    const Pmu *pmu;

    FOREACH(name, pmus->names.items, pmus->names.n) {
        if (!planner_owns_pmu(planner, *name) || pmu_set_get(pmus, *name, &pmu) < 0)
            continue;
        FOREACH(alias, pmu->aliases.items, pmu->aliases.n)
            if (list_alias(pmu, *alias, events) < 0)
                return -ENOMEM;
    }
    return list_table(planner, events);
}
