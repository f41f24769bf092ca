/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/source.h"

/* The process's descriptors as a shared resource: the budget for counters, and their closing,
 * which is never done on the event loop. Each descriptor that is open, or is about to be, is one
 * hold on the resource. */

/* Kept back for sockets, snapshots and reading sysfs. */
#define DESCRIPTORS_RESERVED 32

typedef struct Budget {
    Resource resource;
    WorkQueue *quick, *slow; /* so that hardware is not given back behind a row of tracepoints */
    size_t closing, closing_slowly;
    size_t promised; /* to targets whose counters have not been opened yet */
    size_t limit;
    size_t unmet;   /* what its users have been refused */
    bool in_demand; /* somebody waits for descriptors */
} Budget;

int budget_lease(Lease *lease, Services *services, ResourceUser *user);

/* Raises the soft limit as far as it goes, and takes the capacity from it. */
void budget_raise_limit(Budget *budget);

/* Hardware counters are among those that close quickly. */
static inline bool budget_is_closing_quickly(const Budget *budget) {
    return budget->closing > budget->closing_slowly;
}

/* Sets descriptors aside, and adds them to the user's share. False if there are not so many. */
bool budget_promise(Budget *budget, size_t *share, size_t n);
/* The user is about to take what it was promised, or no longer wants it. */
void budget_redeem(Budget *budget, size_t *share);

/* Changes one user's share of the unmet demand, and tells all users if that is news. */
void budget_restate_unmet(Budget *budget, size_t *share, size_t now);

/* Takes the descriptor, and gives back its hold once it is closed. With -1, does that now. The
 * Budget may be gone afterwards. */
void budget_close(Budget *budget, int fd, bool slowly);
