/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The s390 CPU-measurement counter facility: its sets, and what a machine says of them. */

typedef struct CounterSet {
    const char *name;
    unsigned authorization_bit;
    unsigned first, last;  /* the numbers that the kernel files under it */
    unsigned last_defined; /* by any version */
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

/* Both give NULL if there is none. */
const CounterSet *set_named(const char *name);
const CounterSet *set_of_counter(uint64_t number);

typedef struct Facility {
    unsigned first_version, second_version; /* cfvn and csvn */
    unsigned authorization;
} Facility;

/* From PROCFS/service_levels. -ENODEV if that names no counter facility. */
int facility_read(const char *procfs, Facility *ret);
bool facility_has_counter(const Facility *facility, unsigned number);

static inline bool facility_authorizes(const Facility *facility, const CounterSet *set) {
    return facility->authorization & set->authorization_bit;
}
