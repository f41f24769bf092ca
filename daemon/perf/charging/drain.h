/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/charging/charger.h"

/* A drain flushes each CPU, hands the rows' counts to the sections' accounts, and decides which
 * owners keep a slot. It may add targets to any section that uses the charger, and frees none. */

/* Unless `afresh`, only once in a round. Does nothing while some plan is prepared. */
void charger_drain(Charger *charger, bool afresh);
/* Has the charger's timer do it, no later than `when`. */
void charger_drain_by(Charger *charger, usec_t when);
void charger_drain_soon(Charger *charger);

/* Reads the announcements, and the records of new cgroups. */
void charger_take_news(Charger *charger);

/* The label of pmud_bpf_lost_total, and a note for the operator. */
typedef struct LossText {
    const char *reason, *note;
} LossText;
extern const LossText loss_texts[N_LOSSES];

/* Frees all owners. */
void charger_forget_owners(Charger *charger);
