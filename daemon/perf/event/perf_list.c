/* SPDX-License-Identifier: MIT */
#include "perf/event/perf_list.h"

#include <math.h>

#include "perf/event/encoding.h"

typedef struct Import {
    json_t *events, *metrics; /* objects, so that what perf repeats is kept once */
    uint64_t widest_offcore;
    bool is_hybrid;
} Import;

static const char *text_of(const json_t *entry, const char *key) {
    return or_empty(json_string_value(json_object_get(entry, key)));
}

/* Takes the entry. Returns the one that is kept, or NULL when memory runs out. */
static json_t *keep_first(json_t *entries, const char *name, const char *pmu, json_t *entry) {
    AUTO_FREE char *key = format_text("%s %s", name, pmu);
    json_auto_t *owned = entry;

    if (!key || !entry ||
        (!json_object_get(entries, key) && json_object_set(entries, key, owned) < 0))
        return NULL;
    return json_object_get(entries, key);
}

static int note_offcore(Import *import, const char *text) {
    CLEANUP(list_done) List terms = {0};
    uint64_t value;

    int r = terms_parse(text, &terms, &(Error){0});
    const Item *offcore = list_find(&terms, "offcore_rsp");
    if (offcore && parse_u64(or_empty(offcore->text), &value) >= 0)
        import->widest_offcore = MAX(import->widest_offcore, value);
    return r == -ENOMEM ? r : 0;
}

/* An event without any description is one of sysfs, where pmud finds it by itself. One without a
 * brief description is listed as PMU/NAME/. */
static int take_event(Import *import, const json_t *entry) {
    const char *listed = text_of(entry, "EventName"), *pmu = text_of(entry, "Unit"),
               *opening = strchr(text_of(entry, "Encoding"), '/');

    if (!pmu[0] || !opening || opening[1 + strcspn(opening + 1, "=/")] != '=' ||
        (!text_of(entry, "BriefDescription")[0] && !text_of(entry, "PublicDescription")[0]))
        return 0;
    listed = strchr(listed, '/') ? strchr(listed, '/') + 1 : listed;

    AUTO_FREE char *name = strndup(listed, strcspn(listed, ",/"));
    AUTO_FREE char *terms = strndup(opening + 1, strcspn(opening + 1, "/"));
    json_t *event =
        name && terms
            ? keep_first(import->events, name, pmu,
                         json_pack("{ss ss ss}", "name", name, "pmu", pmu, "terms", terms))
            : NULL;
    if (!event)
        return -ENOMEM;
    import->is_hybrid |= streq(pmu, "cpu_atom");

    char *unit;
    double scale = strtod(text_of(entry, "ScaleUnit"), &unit);
    /* No event counts a fraction of a byte. Some tables say Bytes where they mean megabytes. */
    bool is_sound = isnormal(scale) && scale > 0 && (scale >= 1 || !streq(unit, "Bytes"));
    if (is_sound && (json_object_set_new(event, "scale", json_real(scale)) < 0 ||
                     json_object_set_new(event, "unit", json_string(unit)) < 0))
        return -ENOMEM;
    return note_offcore(import, terms);
}

/* perf 6.12 does not say which kind of core a metric is for, but its events do. A metric that only
 * refers to others is the P-cores', but for these. */
static const char *kind_of_core(const json_t *entry) {
    static const char *const of_e_cores[] = {"tma_resource_bound", "tma_allocation_restriction",
                                             NULL};
    const char *unit = text_of(entry, "Unit");

    if (startswith(unit, "cpu_"))
        return unit;
    return strstr(text_of(entry, "MetricExpr"), "cpu_atom@") ||
                   in_list(of_e_cores, text_of(entry, "MetricName"))
               ? "cpu_atom"
               : "cpu_core";
}

/* perf lists a metric once for each of its groups. */
static int take_metric(Import *import, const json_t *entry) {
    const char *name = text_of(entry, "MetricName"), *group = text_of(entry, "MetricGroup"),
               *pmu = import->is_hybrid ? kind_of_core(entry) : "";

    if (!name[0] || !text_of(entry, "MetricExpr")[0])
        return 0;
    json_t *metric =
        keep_first(import->metrics, name, pmu,
                   json_pack("{ss ss ss ss ss}", "name", name, "pmu", pmu, "expression",
                             text_of(entry, "MetricExpr"), "unit", text_of(entry, "ScaleUnit"),
                             "description", text_of(entry, "BriefDescription")));
    if (!metric)
        return -ENOMEM;
    return group[0] &&
                   json_object_set_new(metric, "groups",
                                       json_sprintf("%s%s;", text_of(metric, "groups"), group)) < 0
               ? -ENOMEM
               : 0;
}

static json_t *values_of(json_t *object) {
    json_t *array = json_array();

    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        json_append(&array, json_incref(json_object_iter_value(at)));
    return array;
}

/* Each Intel processor whose offcore_rsp has more than 16 bits has events that use more than 32. */
static bool is_truncated(const Import *import) {
    return import->widest_offcore > UINT16_MAX && import->widest_offcore <= UINT32_MAX;
}

int table_from_perf_list(const char *output, const char *processor, json_t **ret, Error *error) {
    json_error_t fault;
    json_auto_t *list = json_loads(output, 0, &fault), *events = json_object(),
                *metrics = json_object();
    Import import = {events, metrics};
    int r = events && metrics ? 0 : -ENOMEM;

    if (!json_is_array(list))
        return refuse(error, "its output is no JSON list (line %d: %s); " GOOD_PERF, fault.line,
                      list ? "it is an object" : fault.text);
    for (size_t i = 0; r >= 0 && i < json_array_size(list); i++)
        r = take_event(&import, json_array_get(list, i));
    for (size_t i = 0; r >= 0 && i < json_array_size(list); i++)
        r = take_metric(&import, json_array_get(list, i));
    if (r < 0)
        return r;
    if (is_truncated(&import))
        return refuse(error, "it cuts the values of terms to 32 bits, as perf 6.3 does, so its "
                             "offcore events would count something else; " GOOD_PERF);
    if (json_object_size(events) == 0)
        return refuse(error,
                      "it has no names for the PMUs of this machine, whose processor is %s. A "
                      "virtual machine may have no PMU; otherwise try a newer perf",
                      processor);

    *ret = json_pack("{si ss so so}", "format", TABLE_FORMAT, "processor", processor, "events",
                     values_of(events), "metrics", values_of(metrics));
    return *ret ? 0 : -ENOMEM;
}
