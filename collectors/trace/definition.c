/* SPDX-License-Identifier: MIT */
#include "collectors/trace/definition.h"

#include "metrics/naming.h"

const char *const measure_names[N_MEASURES] = {"count", "sum", "histogram", "latency"};

/* Up to the first white space outside double quotes. */
static size_t point_length(const char *text) {
    size_t length = 0;

    for (bool quoted = false; text[length] && (quoted || !isblank((unsigned char)text[length]));)
        quoted ^= text[length++] == '"';
    return length;
}

static int check_point(const EventSpec *point, Error *error) {
    if (point->form == FORM_PROBE && point->probe.kind == PROBE_KERNEL)
        return refuse(error, "a kprobe can only be counted, in [soft]");
    if ((point->form != FORM_TRACEPOINT && point->form != FORM_PROBE) || point->group != 0 ||
        point->modifiers[0])
        return refuse(error,
                      "'%.100s' is not SYSTEM:NAME, uprobe:PATH:SYMBOL or usdt:PATH:PROVIDER:NAME",
                      point->text);
    if (event_spec_is_glob(point))
        return refuse(error, "'%.100s' is a glob; write a line for each point", point->text);
    return 0;
}

static int parse_point(const char **cursor, Definition *definition, Error *error) {
    size_t length = point_length(*cursor), n = definition->points.n;
    AUTO_FREE char *text = strndup(*cursor, length);

    if (!text)
        return -ENOMEM;
    if (length == 0)
        return refuse_rest(*cursor, "a tracepoint, a uprobe: or a usdt:", error);
    if (strstr(text, "..") && !strchr(text, '/') && !strchr(text, '"'))
        return refuse(error, "put spaces around '..'");
    *cursor += length;
    *cursor += strspn(*cursor, " \t");

    int r = event_specs_parse(&(Item){.text = text}, &definition->points, error);
    if (r >= 0 && definition->points.n != n + 1)
        return refuse(error, "'%.100s' is not one point", text);
    return r < 0 ? r : check_point(&definition->points.items[n], error);
}

static bool is_syscall(const EventSpec *point) {
    return point->form == FORM_TRACEPOINT && startswith(point->base, "syscall:");
}

static int parse_span(const char **cursor, Definition *definition, Error *error) {
    const EventSpec *start = definition->points.items;

    if (is_syscall(start))
        definition->span = SPAN_SYSCALL;
    else if (take_token(cursor, ".."))
        definition->span = SPAN_POINTS;
    else if (start->form == FORM_PROBE && start->probe.kind == PROBE_FUNCTION)
        definition->span = SPAN_FUNCTION;
    else
        return refuse(error, "a latency is POINT .. POINT, syscall:NAME or uprobe:PATH:SYMBOL");
    return definition->span == SPAN_POINTS ? parse_point(cursor, definition, error) : 0;
}

static int parse_on(const char **cursor, Definition *definition, Error *error) {
    int r;

    if (definition->span != SPAN_POINTS)
        return refuse(error, "'on' goes only with a latency of POINT .. POINT");
    do {
        if (definition->n_on == FIELDS_MAX)
            return refuse(error, "'on' takes %d fields at most", FIELDS_MAX);
        r = parse_field(cursor, &definition->on[definition->n_on++], error);
    } while (r >= 0 && take_token(cursor, ","));
    return r;
}

static int parse_breakdown(const char **cursor, Definition *definition, Error *error) {
    if (definition->n_by == FIELDS_MAX)
        return refuse(error, "'by' takes %d fields at most", FIELDS_MAX);

    Breakdown *by = &definition->by[definition->n_by++];
    int r = parse_field(cursor, &by->field, error);
    memcpy(by->label, by->field.name, sizeof(by->label));
    if (r >= 0 && take_token(cursor, "as"))
        r = parse_name(cursor, "a label's name", by->label, error);
    FOREACH(earlier, definition->by, r < 0 ? 0 : definition->n_by - 1)
        if (streq(earlier->label, by->label))
            return refuse(error, "'by' has the label %s twice", by->label);
    return r;
}

static int parse_clause(const char **cursor, Definition *definition, Error *error) {
    int r;

    if (definition->n_on == 0 && take_token(cursor, "on"))
        return parse_on(cursor, definition, error);
    if (definition->filter.n == 0 && take_token(cursor, "if"))
        return filter_parse(cursor, &definition->filter, error);
    if (definition->n_by == 0 && take_token(cursor, "by")) {
        do
            r = parse_breakdown(cursor, definition, error);
        while (r >= 0 && take_token(cursor, ","));
        return r;
    }
    if (startswith(*cursor, "..") && definition->measure != MEASURE_LATENCY)
        return refuse(error, "only a latency has two points");
    if (definition->filter.n > 0)
        return refuse_rest(*cursor, "&& or ||", error);
    return refuse_rest(*cursor, definition->n_by > 0 ? "a comma or 'if'" : "'by' or 'if'", error);
}

static int parse_text(const char *cursor, Definition *definition, Error *error) {
    Measure measure = definition->measure;

    if ((measure == MEASURE_SUM || measure == MEASURE_HISTOGRAM) &&
        (parse_field(&cursor, &definition->value, error) < 0 || !take_token(&cursor, "of")))
        return refuse(error, "write FIELD of POINT, as in: ret of syscalls:sys_exit_write");

    int r = parse_point(&cursor, definition, error);
    if (r >= 0 && measure == MEASURE_LATENCY)
        r = parse_span(&cursor, definition, error);
    FOREACH(point, definition->points.items, r < 0 ? 0 : definition->points.n)
        if (is_syscall(point) && definition->span != SPAN_SYSCALL)
            return refuse(error, "syscall:NAME is a whole span; its points are "
                                 "syscalls:sys_enter_NAME and syscalls:sys_exit_NAME");
    while (r >= 0 && *cursor)
        r = parse_clause(&cursor, definition, error);
    if (r >= 0 && definition->span == SPAN_POINTS &&
        streq(definition->points.items[0].text, definition->points.items[1].text))
        return refuse(error, "a span's two points must differ");
    return r;
}

int definition_parse(Measure measure, const Item *item, Definition *definition, Error *error) {
    definition->measure = measure;
    definition->origin = item->origin;
    filter_init(&definition->filter);
    if (set_text(&definition->name, item->name) < 0 || set_text(&definition->text, item->text) < 0)
        return -ENOMEM;

    int r = parse_text(item->text, definition, error);
    return r == -EINVAL ? refuse_at(error, item->origin, "%s.%s: %s", measure_names[measure],
                                    item->name, error->text)
                        : r;
}

void definition_done(Definition *definition) {
    free(definition->name);
    free(definition->text);
    event_specs_done(&definition->points);
}

char *definition_metric_name(const Definition *definition, const char *section) {
    return metric_name(section, definition->name,
                       definition->measure == MEASURE_LATENCY ? "seconds" : NULL);
}
