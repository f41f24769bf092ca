/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/store.h"

/* The status of a section's events, as the log, /api/collectors and pmud_event_failed show it. An
 * event may stand on many counters. Each keeps a report up to date, and the worst report counts. */

/* From the least to the most urgent. */
typedef enum EventState {
    EVENT_NONE,   /* nothing to report; an event that has only such reports is not shown */
    EVENT_IDLE,   /* no target matches */
    EVENT_ABSENT, /* a default or optional event that this machine lacks: not a failure */
    EVENT_PAUSED,
    EVENT_COUNTING,
    EVENT_STARTING,
    EVENT_FAILED,
    N_EVENT_STATES,
} EventState;

typedef struct EventStatus EventStatus;

/* Start from {0}. It must not move while it is open. */
typedef struct EventReport {
    union {
        EventStatus *status; /* while it is open */
        const char *event;   /* before that, in a list that a worker makes */
    };
    EventState state;
    Failure *failure;
    TAILQ_ENTRY(EventReport) link;
} EventReport;

typedef struct EventTable {
    const char *section;
    Store *store;
    Index index;
    TAILQ_HEAD(, EventStatus) list;
    /* pmud_event_failed for "*". It is made in advance, and tells of failures that find no memory
     * for a series of their own. */
    Series *spare_metric;
} EventTable;

/* It exists for as long as it has an open report. */
struct EventStatus {
    EventTable *table;
    TAILQ_HEAD(ReportQueue, EventReport) reports[N_EVENT_STATES];
    size_t n_reports;

    /* As of the last event_table_update(). */
    EventState state;
    Failure *failure;
    bool counts; /* somewhere, if not everywhere */
    Series *failed_metric;

    TAILQ_ENTRY(EventStatus) link;
    IndexKey key;
    char name[];
};

/* Call event_table_done() whatever this returns, once all reports have been closed. */
int event_table_init(EventTable *table, const char *section, Store *store);
void event_table_done(EventTable *table);

/* Brings each event's status in line with its reports, and logs what has changed. */
void event_table_update(EventTable *table);

int event_report_open(EventReport *report, EventTable *table, const char *event);

/* Opens another report on the same event. */
void event_report_open_like(EventReport *report, const EventReport *other);

/* Takes a reference of its own to the failure, which may be NULL. */
void event_report_set(EventReport *report, EventState state, Failure *failure);

/* Reports an error of series_acquire() as the failure of `subject`, or with 0 or more nothing.
 * Returns whether that is news. */
bool event_report_set_error(EventReport *report, int error, const char *subject);

/* Does nothing if it is not open. */
void event_report_close(EventReport *report);

/* The state of an event that is not counted: absent if it is optional and the machine lacks it. */
EventState event_state_after(const Failure *failure, bool optional);
extern const char *const event_state_names[];

/* For a source that works out all of its reports anew each time. Any thread may fill a list that is
 * not open yet. Start from {0}. */
typedef struct EventReports {
    EventReport *items;
    size_t n;
    bool incomplete; /* memory ran out */
} EventReports;

/* Takes the failure, which may be NULL. The event's name must outlive the list. */
void event_reports_add(EventReports *reports, const char *event, EventState state,
                       Failure *failure);

/* Adds a report in the state that event_state_after() gives. */
void event_reports_add_failure(EventReports *reports, const char *event, bool optional,
                               Failure *failure);

/* Frees a list that is not open. */
void event_reports_done(EventReports *reports);

/* Replaces the open reports with those of a list, which stays the caller's. Returns 1
 * if they differ. On failure the old ones stay. */
int event_reports_replace(EventReports *open, EventTable *table, const EventReports *next);
void event_reports_close(EventReports *open);

/* pmud_event_enabled_seconds and pmud_event_running_seconds, in this order. They count nanoseconds,
 * and are transient. */
extern const Metric event_time_metrics[2];
