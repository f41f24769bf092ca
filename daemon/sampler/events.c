/* SPDX-License-Identifier: MIT */
#include "sampler/events.h"

#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include <errno.h>

#include "metrics/naming.h"

void event_table_init(EventTable *table, const char *section, Store *store) {
    *table = (EventTable){.section = section, .store = store};
    TAILQ_INIT(&table->list);
}

EventStatus *event_acquire(EventTable *table, const char *name) {
    EventStatus *status = INDEX_FIND(&table->index, name, EventStatus, key);

    if (!status) {
        size_t size = strlen(name) + 1;

        status = calloc(1, sizeof(EventStatus) + size);
        if (!status)
            return NULL;
        status->table = table;
        status->verdict.state = EVENT_STARTING;
        status->key.text = memcpy(status->name, name, size);
        if (index_add(&table->index, &status->key) < 0) {
            free(status);
            return NULL;
        }
        TAILQ_INSERT_TAIL(&table->list, status, link);
    }
    status->references++;
    return status;
}

void event_release(EventStatus *status) {
    if (!status || --status->references > 0)
        return;
    index_remove(&status->table->index, &status->key);
    TAILQ_REMOVE(&status->table->list, status, link);
    input_forget(&status->failed_metric);
    failure_unref(status->verdict.failure);
    failure_unref(status->votes.failure);
    free(status);
}

void event_vote(EventStatus *status, EventState state, Failure *failure) {
    status->votes.counts |= state == EVENT_COUNTING;
    if (state > status->votes.state) {
        status->votes.state = state;
        failure_set(&status->votes.failure, failure);
    }
}

EventState event_state_after(const Failure *failure, bool optional) {
    bool lacking = failure->reason == REASON_UNSUPPORTED || failure->reason == REASON_NOT_FOUND;

    return optional && lacking ? EVENT_ABSENT : EVENT_FAILED;
}

static bool same_outcome(const Verdict *a, const Verdict *b) {
    if (a->state != b->state || !a->failure || !b->failure)
        return a->state == b->state;
    return a->failure->reason == b->failure->reason && a->failure->error == b->failure->error;
}

static void log_failure(const EventStatus *status) {
    const Failure *failure = status->verdict.failure;
    const char *section = status->table->section;
    char cpu[16], error[16], where[32] = "", code[32] = "";

    (void)snprintf(cpu, sizeof(cpu), "%d", failure->cpu);
    (void)snprintf(error, sizeof(error), "%d", failure->error);
    if (failure->cpu >= 0)
        (void)snprintf(where, sizeof(where), " on CPU %s", cpu);
    if (errno_name(failure->error))
        (void)snprintf(code, sizeof(code), " (%s)", errno_name(failure->error));

    const LogField fields[] = {
        {"PMUD_SECTION", section},
        {"PMUD_EVENT", status->name},
        {"PMUD_REASON", reason_name(failure->reason)},
        {"PMUD_CPU", failure->cpu >= 0 ? cpu : NULL},
        {"ERRNO", failure->error ? error : NULL},
        {"PMUD_REMEDY", failure->remedy},
        {0},
    };
    log_fields(status->verdict.state == EVENT_FAILED ? LOG_WARNING : LOG_DEBUG, fields,
               "[%s] %s is not counted%s: %s%s. Remedy: %s.", section, status->name, where,
               failure->cause, code, failure->remedy);
}

static void export_failure(EventStatus *status, Reason reason) {
    static const Metric metric = {
        "pmud_event_failed", METRIC_GAUGE,
        .help = "1 while an event is not counted; /api/collectors has the cause and the remedy."};
    AUTO_BUFFER Buffer labels = {0};

    labels_add(&labels, "section", status->table->section);
    labels_add(&labels, "event", status->name);
    labels_add(&labels, "reason", reason_name(reason));
    /* Without memory, the next vote tries again. */
    if (input_attach(&status->failed_metric, status->table->store, &metric, buffer_text(&labels)) >=
        0)
        input_set_value(&status->failed_metric, 1);
}

static void decide(EventStatus *status) {
    Verdict old = TAKE(status->verdict, status->votes);

    status->votes = (Verdict){0};

    if (!same_outcome(&old, &status->verdict)) {
        input_forget(&status->failed_metric);
        if (status->verdict.failure)
            log_failure(status);
        else if (old.state == EVENT_FAILED && status->verdict.state == EVENT_COUNTING)
            log_info("[%s] %s is counted now.", status->table->section, status->name);
    }
    if (status->verdict.state == EVENT_FAILED && status->verdict.failure &&
        !status->failed_metric.series)
        export_failure(status, status->verdict.failure->reason);
    failure_unref(old.failure);
}

void event_table_decide(EventTable *table) {
    EventStatus *status;

    TAILQ_FOREACH(status, &table->list, link) {
        /* A retry has proved nothing until it is over. */
        if (status->votes.state == EVENT_STARTING && status->verdict.failure)
            status->votes = (Verdict){0};
        if (status->votes.state == EVENT_STARTING && status->votes.counts)
            status->votes.state = EVENT_COUNTING;
        if (status->votes.state != EVENT_UNKNOWN)
            decide(status);
    }
}

int event_times_attach(Input *enabled, Input *running, const EventTable *table, const char *event,
                       const char *labels, bool transient) {
    Metric wanted = {"pmud_event_enabled_seconds",
                     METRIC_COUNTER,
                     "Time for which an event was to be counted, summed over CPUs.",
                     "seconds",
                     1e-9,
                     .transient = transient};
    Metric counted = {"pmud_event_running_seconds",
                      METRIC_COUNTER,
                      "Time for which an event had a counter, summed over CPUs.",
                      "seconds",
                      1e-9,
                      .transient = transient};
    AUTO_BUFFER Buffer all = {0};

    labels_add(&all, "section", table->section);
    labels_add(&all, "event", event);
    labels_join(&all, labels);
    int r = labels ? input_attach(enabled, table->store, &wanted, buffer_text(&all)) : -ENOMEM;
    return r < 0 ? r : input_attach(running, table->store, &counted, buffer_text(&all));
}

const char *event_state_name(EventState state) {
    static const char *const names[] = {
        [EVENT_UNKNOWN] = "starting",  [EVENT_IDLE] = "idle",         [EVENT_ABSENT] = "absent",
        [EVENT_COUNTING] = "counting", [EVENT_STARTING] = "starting", [EVENT_FAILED] = "failed",
        [EVENT_PAUSED] = "paused",
    };

    return names[state];
}
