/* SPDX-License-Identifier: MIT */
#include "cli/call.h"
#include "cli/report.h"

#define SERIES_COLUMN 44
#define RATE_COLUMN 54
#define COVERAGE_COLUMN 70
#define AMOUNT_MAX 40

static bool is_worth_telling(const char *state) {
    return !streq(state, "counting") && !streq(state, "absent");
}

/* Leaves the text alone if there is no number. */
static void spell_amount(const json_t *metric, json_int_t n_series, char text[static AMOUNT_MAX]) {
    const json_t *rate = json_object_get(metric, "rate"), *p99 = json_object_get(metric, "p99");
    const json_t *value = json_is_number(rate) ? rate : json_object_get(metric, "level");
    const char *combined = text_at(metric, "combined"), *prefix = "", *suffix = "";

    if (p99) {
        value = p99;
        prefix = n_series > 1 ? "p99 <= " : "p99 ";
    } else if (json_is_number(rate) || streq(combined, "highest"))
        suffix = "/s";
    else if (n_series > 1 && streq(combined, "mean"))
        suffix = " mean";
    if (json_is_number(value))
        format_amount(stpcpy(text, prefix), AMOUNT_MAX - strlen(prefix), json_number_value(value),
                      text_at(metric, "unit"), suffix);
}

static void show_metric(Screen *screen, const json_t *metric) {
    const json_t *coverage = json_object_get(metric, "coverage");
    json_int_t n_series = json_integer_value(json_object_get(metric, "series"));
    char amount[AMOUNT_MAX] = "-";

    spell_amount(metric, n_series, amount);
    screen_move(screen, 2);
    screen_write(screen, 4, PLAIN, "%s", text_at(metric, "title"));
    screen_move(screen, SERIES_COLUMN);
    screen_write(screen, 0, DIM, "%8lld", (long long)n_series);
    screen_move(screen, RATE_COLUMN);
    screen_write(screen, 0, PLAIN, "%14s", amount);
    if (json_is_number(coverage)) {
        screen_move(screen, COVERAGE_COLUMN);
        screen_write(screen, 0, json_number_value(coverage) < 0.995 ? YELLOW : DIM, "%7.0f%%",
                     100 * json_number_value(coverage));
    }
    screen_end_line(screen);
}

static void show_resource(Screen *screen, const json_t *resource) {
    const json_t *capacity = json_object_get(resource, "capacity");
    size_t waiters = json_array_size(json_object_get(resource, "waiters"));

    screen_move(screen, 2);
    screen_write(screen, 4, PLAIN, "%s", text_at(resource, "name"));
    screen_move(screen, 28);
    screen_write(screen, 28, PLAIN, "%s; users: %zu", text_at(resource, "state"),
                 json_array_size(json_object_get(resource, "users")));
    if (json_is_integer(capacity))
        screen_write(screen, 28, PLAIN, "; capacity: %lld",
                     (long long)json_integer_value(capacity));
    if (waiters > 0)
        screen_write(screen, 28, YELLOW, "; waiting: %zu", waiters);
    screen_end_line(screen);
}

static void show_status(Screen *screen, const json_t *report) {
    const json_t *section, *element;

    if (json_is_true(json_object_get(report, "paused")))
        screen_write(screen, 0, YELLOW, "The hardware counters are paused.");
    screen_move(screen, SERIES_COLUMN);
    screen_write(screen, 0, DIM, "%8s  %14s  %8s", "series", "now", "coverage");
    screen_end_line(screen);

    JSON_FOREACH(section, report, "sections") {
        show_section_head(screen, section);
        JSON_FOREACH(element, section, "metrics")
            show_metric(screen, element);
        show_events(screen, section, is_worth_telling);
        show_notes(screen, section);
    }

    screen_write(screen, 0, BOLD, "Resources");
    screen_end_line(screen);
    JSON_FOREACH(element, report, "resources")
        show_resource(screen, element);
}

int command_status(const Invocation *invocation) {
    json_auto_t *report = NULL;
    Error error = {0};

    AUTO_CLOSE int fd = call_connect(invocation, &error);
    int r = fd < 0 ? fd : call_status(fd, &report, &error);
    return r < 0 ? exit_status(r, &error) : print_report(report, invocation->json, show_status);
}
