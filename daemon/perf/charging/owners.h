/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/duration.h"
#include "base/index.h"
#include "bpf/charge.h"

/* pmud's side of the programs' table of owners: who has which slot, and what each is called. */

typedef struct Account Account;

/* Why an owner lacks the account of some target that it belongs to. */
typedef enum Shortfall {
    SHORTFALL_NONE,
    SHORTFALL_REFUSED, /* there is no room for the target */
    SHORTFALL_ABSENT,  /* it has not been admitted yet, or has gone */
} Shortfall;

typedef struct Owner {
    OwnerKey key;
    char *name;       /* a command's, or a cgroup's path; NULL while that is not known */
    bool in_table;    /* else it is a cgroup that has not run, or one that has been let go */
    uint32_t slot;    /* or NO_SLOT */
    unsigned n_slots; /* with those that it is leaving */
    uint64_t seen_in; /* the last listing that had it, or that began before it was known */
    usec_t gone_at;   /* 0 unless its cgroup has been removed */

    /* The charger keeps these. */
    Account **accounts;
    size_t n_accounts;
    bool is_new; /* it has been announced, and its accounts have not been sought since */
    bool came_without_slot;
    bool starved; /* it has accounts, but no slot */
    Shortfall shortfall;
    uint64_t sought_in, additions; /* the charger's, when its accounts were sought */
    usec_t sought_at;

    IndexKey index_key;
    TAILQ_ENTRY(Owner) link;
} Owner;

typedef struct Slot {
    Owner *owner;
    bool leaving; /* a program may still be adding to it, so it is free only after the next flush */
} Slot;

typedef struct Owners {
    const ChargePrograms *programs;
    Index index;
    TAILQ_HEAD(, Owner) list;
    Slot *slots;
    size_t n_in_table, n_slots_used;
    uint64_t listings;    /* of cgroups, that have begun */
    bool cgroups_changed; /* since the last began */
} Owners;

static inline bool owner_is_cgroup(const Owner *owner) {
    return owner->key.name[OWNER_NAME_SIZE - 1] != 0;
}

int owners_init(Owners *owners, const ChargePrograms *programs);
/* NULL when memory runs out. */
Owner *owner_ensure(Owners *owners, const OwnerKey *key);
/* It must have no accounts, and no slot unless all owners are being freed. */
void owner_free(Owners *owners, Owner *owner);

/* A NewsHandler and a CgroupHandler, for an Owners. */
void owners_hear(const Announcement *news, void *userdata);
void owners_name_cgroup(uint64_t id, const char *path, void *userdata);

/* All cgroups are named between these two. The others have then been removed. */
void owners_begin_listing(Owners *owners);
void owners_end_listing(Owners *owners);

/* False if no slot is free. */
bool owner_take_slot(Owners *owners, Owner *owner);
/* Both give up its slot. The programs pass over an owner that is ignored, and announce one again
 * that has been forgotten. */
void owner_ignore(Owners *owners, Owner *owner);
void owner_forget(Owners *owners, Owner *owner);

/* For a slot that is leaving, once its rows have been emptied after a flush. */
void owners_free_slot(Owners *owners, uint32_t slot);
