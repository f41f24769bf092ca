/* SPDX-License-Identifier: MIT */
#include "perf/event/table.h"

#include <math.h>

#include "base/file.h"

/* Both kinds of entry start with their name. */
static int compare_names(const void *a, const void *b) {
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

static int parse_events(NameTable *table, json_t *list, Error *error) {
    table->events = calloc(json_array_size(list) + 1, sizeof(TableEvent));
    if (!table->events)
        return -ENOMEM;
    for (; table->n_events < json_array_size(list); table->n_events++) {
        TableEvent *event = &table->events[table->n_events];

        *event = (TableEvent){.unit = "", .scale = 1};
        if (json_unpack(json_array_get(list, table->n_events), "{ss ss ss s?s s?F}", "name",
                        &event->name, "pmu", &event->pmu, "terms", &event->terms, "unit",
                        &event->unit, "scale", &event->scale) < 0 ||
            !isnormal(event->scale) || event->scale < 0 || !strchr(event->terms, '='))
            return refuse(error, "is damaged in its event number %zu", table->n_events + 1);
    }
    SORT(table->events, table->n_events, compare_names);
    return 0;
}

static int parse_metrics(NameTable *table, json_t *list, Error *error) {
    table->metrics = calloc(json_array_size(list) + 1, sizeof(TableMetric));
    if (!table->metrics)
        return -ENOMEM;
    for (; table->n_metrics < json_array_size(list); table->n_metrics++) {
        TableMetric *metric = &table->metrics[table->n_metrics];

        *metric = (TableMetric){.pmu = "", .unit = "", .groups = "", .description = ""};
        if (json_unpack(json_array_get(list, table->n_metrics), "{ss ss s?s s?s s?s s?s}", "name",
                        &metric->name, "expression", &metric->expression, "pmu", &metric->pmu,
                        "unit", &metric->unit, "groups", &metric->groups, "description",
                        &metric->description) < 0)
            return refuse(error, "is damaged in its metric number %zu", table->n_metrics + 1);
    }
    SORT(table->metrics, table->n_metrics, compare_names);
    return 0;
}

int name_table_parse(NameTable *table, json_t *document, const char *processor, Error *error) {
    CLEANUP(name_table_done) NameTable fresh = {json_incref(document)};
    json_int_t format = json_integer_value(json_object_get(document, "format"));
    const char *made_for = json_string_value(json_object_get(document, "processor"));
    json_t *events = json_object_get(document, "events"),
           *metrics = json_object_get(document, "metrics");

    if (format > TABLE_FORMAT)
        return refuse(error, "is of format %lld, from a later pmud", format);
    if (format < 1 || !made_for || !json_is_array(events) || !json_is_array(metrics))
        return refuse(error, "is no event table of pmud's");
    if (!streq(made_for, processor))
        return refuse(error, "is for the processor %.64s, and this is %s", made_for, processor);

    int r = parse_events(&fresh, events, error);
    if (r >= 0)
        r = parse_metrics(&fresh, metrics, error);
    if (r >= 0)
        *table = TAKE_STRUCT(fresh);
    return r;
}

int name_table_load(NameTable *table, const char *path, const char *processor, Error *error) {
    AUTO_CLOSE int fd = open_path(O_RDONLY | O_NONBLOCK, "%s", path);
    AUTO_BUFFER Buffer text = {0};
    json_error_t fault;

    int r = fd < 0 ? fd : read_all(fd, TABLE_BYTES_MAX, &text);
    if (r == -EFBIG)
        return refuse(error, "is larger than %zu MiB", TABLE_BYTES_MAX >> 20);
    if (r < 0)
        return r == -ENOENT || r == -ENOMEM ? r
                                            : refuse(error, "cannot be read (%s)", strerror(-r));
    if (!buffer_text(&text))
        return -ENOMEM;

    const char *start = startswith(text.data, BYTE_ORDER_MARK);
    start = start ? start : text.data;
    json_auto_t *document = json_loadb(start, text.length - (size_t)(start - text.data), 0, &fault);
    if (!document)
        return refuse(error, "is damaged in line %d (%s)", fault.line, fault.text);
    return name_table_parse(table, document, processor, error);
}

void name_table_done(NameTable *table) {
    json_decref(table->document);
    free(table->events);
    free(table->metrics);
    *table = (NameTable){0};
}

/* The number of the first entry of this name. */
static size_t find_run(const void *entries, size_t n, size_t size, const char *name,
                       size_t *ret_n) {
    const char *base = entries,
               *found = n > 0 ? bsearch(&name, base, n, size, compare_names) : NULL;
    size_t first = found ? (size_t)(found - base) / size : 0, end = first;

    while (found && first > 0 && compare_names(&name, base + (first - 1) * size) == 0)
        first--;
    while (found && end < n && compare_names(&name, base + end * size) == 0)
        end++;
    *ret_n = end - first;
    return first;
}

static bool is_index(const char *text) {
    return !text[strspn(text, strlen(text) >= 3 ? "0123456789abcdef" : "0123456789")];
}

/* HiSilicon's PMUs have two indexes, and perf lists them with a comma for the first. */
bool table_pmu_matches(const char *pattern, const char *name) {
    size_t length = strcspn(pattern, ",");

    if (strncmp(pattern, name, length) != 0)
        return false;
    if (!pattern[length])
        return !name[length] || (name[length] == '_' && is_index(name + length + 1));

    const char *rest = strchr(name + length, '_');
    return rest && table_pmu_matches(pattern + length + 1, rest + 1);
}

const TableEvent *name_table_event(const NameTable *table, const char *pmu, const char *name) {
    size_t n, first = find_run(table->events, table->n_events, sizeof(TableEvent), name, &n);

    for (size_t i = first; i < first + n; i++)
        if (table_pmu_matches(table->events[i].pmu, pmu))
            return &table->events[i];
    return NULL;
}

bool name_table_has_event(const NameTable *table, const char *name) {
    size_t n;

    (void)find_run(table->events, table->n_events, sizeof(TableEvent), name, &n);
    return n > 0;
}

const TableMetric *name_table_metrics(const NameTable *table, const char *name, size_t *ret_n) {
    size_t first = find_run(table->metrics, table->n_metrics, sizeof(TableMetric), name, ret_n);

    return *ret_n > 0 ? &table->metrics[first] : NULL;
}
