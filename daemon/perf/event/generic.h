/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/spelling.h"
#include "perf/event/encoding.h"

/* The events that have one name on every machine: hardware, cache and software ones. */

typedef struct GenericEvent {
    char name[40]; /* the usual one, if it was found by an alias */
    uint32_t type;
    uint64_t config;
} GenericEvent;

bool generic_find(const char *name, GenericEvent *ret);

/* Gives the events one by one, for index 0 and up, until it returns false. */
bool generic_at(size_t index, GenericEvent *ret);

/* Offers the software events' names, or the others'. */
void generic_offer(Spelling *spelling, bool software);

bool is_clock(const Encoding *encoding);

/* The kernel takes some modifiers on its software events and probes, and then counts as if they
 * were not there. NULL if these are not such. */
const char *why_modifiers_are_ignored(const Encoding *encoding, const char *modifiers);

/* rNNNN */
bool raw_event_parse(const char *name, uint64_t *ret);
