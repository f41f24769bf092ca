/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* The s390 CPU-measurement counter facility: its counter sets, and which ones a machine has. */

typedef struct CounterSet {
    const char *name;
    unsigned authorization_bit;
    unsigned first, last;  /* the counter numbers that the kernel assigns to this set */
    unsigned last_defined; /* the highest of them that any version defines */
} CounterSet;

enum {
    SET_BASIC,
    SET_PROBLEM_STATE,
    SET_CRYPTO,
    SET_EXTENDED,
    SET_MT_DIAGNOSTIC,
    N_SETS
};
extern const CounterSet counter_sets[N_SETS];

/* Both return NULL if there is no such set. */
const CounterSet *set_named(const char *name);
const CounterSet *set_of_counter(uint64_t number);

typedef struct Facility {
    unsigned first_version, second_version; /* cfvn and csvn */
    unsigned authorization;
} Facility;

/* Reads PROCFS/service_levels. Returns -ENODEV if that names no counter facility. */
int facility_read(const char *procfs, Facility *ret);
bool facility_has_counter(const Facility *facility, unsigned number);

static inline bool facility_authorizes(const Facility *facility, const CounterSet *set) {
    return facility->authorization & set->authorization_bit;
}
