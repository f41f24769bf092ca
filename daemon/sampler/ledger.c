/* SPDX-License-Identifier: MIT */
#include "sampler/ledger.h"

#include <errno.h>

#include "base/text.h"
#include "metrics/naming.h"

struct Entry {
    Input input;
    uint64_t pass;
    bool has_baseline;
    uint64_t identity, baseline;
    LIST_ENTRY(Entry) link;
    IndexKey key;
    char text[]; /* the quantity's event, a space, the labels */
};

void readout_add(Readout *readout, Figure figure, const char *labels) {
    Figure *slot = labels ? APPEND(readout->figures, readout->n_figures) : NULL;

    figure.key = readout->texts.length;
    if (slot)
        *slot = figure;
    buffer_printf(&readout->texts, "%s %s%c", figure.quantity->event, or_empty(labels), '\0');
    readout->failed |= !slot || readout->texts.failed;
}

void readout_vote(Readout *readout, const char *event, EventState state, Failure *failure) {
    Vote *vote = NULL;

    FOREACH(cast, readout->votes, readout->n_votes)
        if (cast->state == state && streq(cast->event, event)) {
            failure_unref(failure);
            return;
        }
    if ((vote = APPEND(readout->votes, readout->n_votes)))
        *vote = (Vote){event, state, TAKE_PTR(failure)};
    readout->failed |= !vote;
    failure_unref(failure);
}

void readout_fail(Readout *readout, const char *event, bool optional, Failure *failure) {
    readout_vote(readout, event, event_state_after(failure, optional), failure);
}

void readout_done(Readout *readout) {
    FOREACH(vote, readout->votes, readout->n_votes)
        failure_unref(vote->failure);
    free(readout->votes);
    free(readout->figures);
    buffer_done(&readout->texts);
    *readout = (Readout){0};
}

static void entry_free(Ledger *ledger, Entry *entry) {
    index_remove(&ledger->index, &entry->key);
    LIST_REMOVE(entry, link);
    input_detach(&entry->input);
    free(entry);
}

static int entry_new(Ledger *ledger, Store *store, MetricOwner *owner, const Quantity *quantity,
                     const char *key, Entry **ret) {
    AUTO_FREE char *name = metric_name(owner->section, quantity->event, quantity->unit);
    AUTO_FREE Entry *entry = calloc(1, sizeof(Entry) + strlen(key) + 1);

    if (!name || !entry)
        return -ENOMEM;
    entry->key.text = memcpy(entry->text, key, strlen(key) + 1);

    Metric metric = {name,           quantity->type,     quantity->help,
                     quantity->unit, quantity->scale,    quantity->event,
                     owner,          quantity->transient};
    int r = input_attach(&entry->input, store, &metric, strchr(key, ' ') + 1);
    if (r >= 0)
        r = index_add(&ledger->index, &entry->key);
    if (r < 0) {
        input_detach(&entry->input);
        return r;
    }
    LIST_INSERT_HEAD(&ledger->entries, entry, link);
    *ret = TAKE_PTR(entry);
    return 0;
}

static void enter(Entry *entry, const Figure *figure) {
    entry->has_baseline &= TAKE(entry->identity, figure->identity) == figure->identity;

    if (figure->missing)
        input_set_state(&entry->input, INPUT_FAILED);
    else if (figure->quantity->type != METRIC_COUNTER)
        input_set_value(&entry->input, figure->value);
    else {
        uint64_t before = TAKE(entry->baseline, figure->value);

        if (TAKE(entry->has_baseline, true))
            series_add(
                entry->input.series,
                (Reading){counter_delta(before, figure->value, figure->quantity->on_decrease)});
        input_set_state(&entry->input, INPUT_MEASURED);
    }
}

static void sweep(Ledger *ledger) {
    for (Entry *entry = LIST_FIRST(&ledger->entries), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        if (entry->pass != ledger->pass)
            entry_free(ledger, entry);
    }
}

int ledger_apply(Ledger *ledger, Store *store, MetricOwner *owner, const Readout *readout) {
    int result = 0;

    if (readout->failed)
        return -ENOMEM;

    ledger->pass++;
    FOREACH(figure, readout->figures, readout->n_figures) {
        const char *key = readout->texts.data + figure->key;
        Entry *entry = INDEX_FIND(&ledger->index, key, Entry, key);
        int r = entry ? 0 : entry_new(ledger, store, owner, figure->quantity, key, &entry);

        if (r < 0)
            result = r;
        else if (TAKE(entry->pass, ledger->pass) != ledger->pass)
            enter(entry, figure);
    }
    sweep(ledger);
    return result;
}

void ledger_done(Ledger *ledger) {
    ledger->pass++;
    sweep(ledger);
}

Failure *explain_ledger_failure(int error) {
    if (error == -EEXIST)
        return failure_new(REASON_INVALID, 0,
                           "rename the other with event.NAME, or this section's instance",
                           "the name of one of its metrics is taken by another metric");
    return failure_from_errno(error, "keeping its series");
}

static bool same_votes(const Vote *a, const Vote *b, size_t n) {
    for (size_t i = 0; i < n; i++)
        if (!streq(a[i].event, b[i].event) || a[i].state != b[i].state ||
            !streq(a[i].failure ? a[i].failure->cause : "",
                   b[i].failure ? b[i].failure->cause : ""))
            return false;
    return true;
}

bool ballot_replace(Ballot *ballot, EventTable *table, Readout *readout) {
    if (ballot->n == readout->n_votes && same_votes(ballot->votes, readout->votes, ballot->n))
        return false;

    CLEANUP(ballot_done)
    Ballot next = {.statuses = calloc(readout->n_votes + 1, sizeof(EventStatus *))};
    if (!next.statuses)
        return false;
    next.votes = TAKE_PTR(readout->votes);
    next.n = TAKE(readout->n_votes, 0);
    for (size_t i = 0; i < next.n; i++)
        if (!(next.statuses[i] = event_acquire(table, next.votes[i].event)))
            return false;
    next = TAKE(*ballot, next);
    return true;
}

void ballot_cast(const Ballot *ballot) {
    for (size_t i = 0; i < ballot->n; i++)
        event_vote(ballot->statuses[i], ballot->votes[i].state, ballot->votes[i].failure);
}

void ballot_done(Ballot *ballot) {
    for (size_t i = 0; i < ballot->n; i++) {
        event_release(ballot->statuses[i]);
        failure_unref(ballot->votes[i].failure);
    }
    free(ballot->statuses);
    free(ballot->votes);
    *ballot = (Ballot){0};
}
