/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"
#include "sampler/events.h"

/* For values that are read from files: a worker makes a readout of all there are, and the ledger
 * turns one readout after another into series. */

/* A kind of value. Static. */
typedef struct Quantity {
    const char *event; /* with the owner's section and the unit, it names the metric */
    MetricType type;
    const char *help;
    const char *unit;
    double scale;
    OnDecrease on_decrease;
    bool transient; /* see Metric */
} Quantity;

typedef struct Figure {
    const Quantity *quantity;
    size_t key;        /* an offset into the readout's texts */
    uint64_t identity; /* of what is counted; a value is not compared with its predecessor's */
    uint64_t value;
    bool missing; /* it exists, but has no value now */
} Figure;

typedef struct Vote {
    const char *event; /* static */
    EventState state;
    Failure *failure;
} Vote;

/* Start from {0}. Lack of memory sets `failed`, and the readout is then of no use. */
typedef struct Readout {
    Figure *figures;
    size_t n_figures;
    Vote *votes;
    size_t n_votes;
    Buffer texts;
    bool failed;
} Readout;

/* Takes the quantity, identity, value and `missing` from the figure. NULL labels fail the readout.
 */
void readout_add(Readout *readout, Figure figure, const char *labels);
/* Takes the failure, which may be NULL. */
void readout_vote(Readout *readout, const char *event, EventState state, Failure *failure);
/* Votes as event_state_after() says. */
void readout_fail(Readout *readout, const char *event, bool optional, Failure *failure);
void readout_done(Readout *readout);

typedef struct Entry Entry;

/* Start from {0}. */
typedef struct Ledger {
    Index index;
    LIST_HEAD(, Entry) entries;
    uint64_t pass;
} Ledger;

/* Shows the readout's figures, and drops the series that it lacks. A counter starts at 0, and rises
 * as its figure does. A series that cannot be had is tried again the next time. */
int ledger_apply(Ledger *ledger, Store *store, MetricOwner *owner, const Readout *readout);
void ledger_done(Ledger *ledger);
Failure *explain_ledger_failure(int error);

/* The votes of the latest readout. Start from {0}. */
typedef struct Ballot {
    Vote *votes;
    EventStatus **statuses;
    size_t n;
} Ballot;

/* Takes the readout's votes. True if they differ from the last. */
bool ballot_replace(Ballot *ballot, EventTable *table, Readout *readout);
void ballot_cast(const Ballot *ballot);
void ballot_done(Ballot *ballot);
