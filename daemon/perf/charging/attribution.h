/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/binding.h"
#include "perf/charging/charger.h"

/* One plan's use of the charger. Its events are counted for the whole machine, and the programs
 * divide their counts among owners. Each target has an account, which gets the counts of all its
 * owners: its name, or its cgroup and those below. */

typedef struct Wire Wire;

/* What the counters behind one series are doing, from the best to the worst. */
typedef enum Health {
    HEALTH_GOOD,
    HEALTH_WAITING, /* some are being opened */
    HEALTH_BAD,     /* some have failed, or are paused */
} Health;

struct Attribution {
    Bindings *bindings;
    Plan *plan;
    WorkloadKind kind;
    Lease charger;
    bool is_started;
    bool has_drained; /* since it started, so that the owners that it wants have slots */
    Wire *wires;      /* one for each event that is charged */
    size_t n_wires;
    Health *healths; /* one for each series of a target */
    size_t n_cells;
    bool has_times; /* of the hardware events that only a pause takes counters from */

    Index accounts; /* by name */
    LIST_HEAD(, Account) open;
    Account *charged; /* in this drain; a list */
    /* Some account's owner has no slot: in this drain, and in the last. */
    bool is_starving, was_starving;
    EventReport trouble;
    LIST_ENTRY(Attribution) link;
};

/* Prepares it. The plan must outlive it. */
int attribution_new(Bindings *bindings, Plan *plan, Config *config, Attribution **ret);
/* `machine` is the plan's binding for the machine, and must outlive it too. */
void attribution_start(Attribution *attribution, const Binding *machine);
/* Takes NULL. */
void attribution_free(Attribution *attribution);

/* The series must outlive the account. Closing does nothing if there is none. */
int attribution_open_account(Attribution *attribution, Target *target, Series **series);
void attribution_close_account(Attribution *attribution, const Target *target);

static inline Charger *charger_of(const Attribution *attribution) {
    return (Charger *)attribution->charger.resource;
}

/* Follows the counters and the charger, and reports on the events. Returns whether all has been
 * tried. */
bool attribution_update(Attribution *attribution);

/* The rest is for a drain. */

/* Adds the accounts of the owner's targets to it. `admit` opens those that are missing. */
void attribution_find_accounts(Attribution *attribution, Owner *owner, bool admit);
void account_unref(Account *account);
/* An owner may outlive its target. */
bool account_is_open(const Account *account);

/* `words` are those of one row. */
void account_charge(Account *account, size_t cpu, const uint64_t *words);
void account_note_starving(Account *account);
/* Hands what has been charged to the accumulators. */
void attribution_end_drain(Attribution *attribution);
