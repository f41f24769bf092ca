/* SPDX-License-Identifier: MIT */
#include "perf/charging/owners.h"

#include "base/text.h"

static int compare_keys(const void *a, const void *b) {
    return memcmp(((const IndexKey *)a)->data, ((const IndexKey *)b)->data, sizeof(OwnerKey));
}

int owners_init(Owners *owners, const ChargePrograms *programs) {
    *owners = (Owners){programs, .index.compare = compare_keys,
                       .slots = calloc(programs->sizes.n_slots, sizeof(Slot))};
    TAILQ_INIT(&owners->list);
    return owners->slots ? 0 : -ENOMEM;
}

Owner *owner_ensure(Owners *owners, const OwnerKey *key) {
    Owner *owner = INDEX_FIND(&owners->index, key, Owner, index_key);

    if (owner || !(owner = malloc(sizeof(Owner))))
        return owner;
    *owner =
        (Owner){*key, .slot = NO_SLOT, .seen_in = owners->listings, .index_key.data = &owner->key};
    if ((!owner_is_cgroup(owner) && set_text(&owner->name, key->name) < 0) ||
        index_add(&owners->index, &owner->index_key) < 0) {
        free(owner->name);
        free(owner);
        return NULL;
    }
    owners->cgroups_changed |= owner_is_cgroup(owner);
    TAILQ_INSERT_TAIL(&owners->list, owner, link);
    return owner;
}

void owner_free(Owners *owners, Owner *owner) {
    assert(owner->n_accounts == 0);
    index_remove(&owners->index, &owner->index_key);
    TAILQ_REMOVE(&owners->list, owner, link);
    free(owner->name);
    free(owner);
}

/* Without an owner, the slot is only emptied and freed. */
static void occupy(Owners *owners, Owner *owner, uint32_t slot) {
    if (owner)
        owner->slot = slot;
    if (slot == NO_SLOT)
        return;
    owners->slots[slot] = (Slot){owner, .leaving = !owner};
    owners->n_slots_used++;
    if (owner)
        owner->n_slots++;
}

void owners_hear(const Announcement *news, void *userdata) {
    Owners *owners = userdata;

    if (news->only_wakes)
        return;

    Owner *owner = owner_ensure(owners, &news->key);
    occupy(owners, owner, news->slot);
    if (!owner) {
        charge_forget(owners->programs, &news->key);
        __atomic_fetch_add(&owners->programs->control->lost, 1, __ATOMIC_RELAXED);
        return;
    }
    owner->in_table = owner->is_new = true;
    owner->came_without_slot = news->slot == NO_SLOT;
    owners->n_in_table++;
}

void owners_name_cgroup(uint64_t id, const char *path, void *userdata) {
    OwnerKey key = {.name = {[OWNER_NAME_SIZE - 1] = 1}};
    Owners *owners = userdata;

    key.cgroup_id = id;
    Owner *owner = owner_ensure(owners, &key);
    if (!owner)
        return;
    owner->seen_in = owners->listings;
    owners->cgroups_changed |= owner->gone_at != 0;
    owner->gone_at = 0;
    if (!owner->name)
        owner->name = strdup(path);
}

void owners_begin_listing(Owners *owners) {
    owners->listings++;
    owners->cgroups_changed = false;
}

void owners_end_listing(Owners *owners) {
    TAILQ_EACH(owner, &owners->list, link)
        if (owner_is_cgroup(owner) && owner->seen_in < owners->listings && owner->gone_at == 0)
            owner->gone_at = now_usec();
}

bool owner_take_slot(Owners *owners, Owner *owner) {
    assert(owner->in_table && owner->slot == NO_SLOT);
    if (owners->n_slots_used < owners->programs->sizes.n_slots)
        occupy(owners, owner, charge_take_slot(owners->programs));
    if (owner->slot != NO_SLOT)
        charge_set_slot(owners->programs, &owner->key, owner->slot);
    return owner->slot != NO_SLOT;
}

static void leave_slot(Owners *owners, Owner *owner) {
    if (owner->slot != NO_SLOT)
        owners->slots[owner->slot].leaving = true;
    owner->slot = NO_SLOT;
}

void owner_ignore(Owners *owners, Owner *owner) {
    if (owner->slot != NO_SLOT)
        charge_set_slot(owners->programs, &owner->key, NO_SLOT);
    leave_slot(owners, owner);
}

void owner_forget(Owners *owners, Owner *owner) {
    assert(owner->in_table);
    charge_forget(owners->programs, &owner->key);
    leave_slot(owners, owner);
    owner->in_table = false;
    owners->n_in_table--;
}

void owners_free_slot(Owners *owners, uint32_t slot) {
    assert(owners->slots[slot].leaving);
    if (owners->slots[slot].owner)
        owners->slots[slot].owner->n_slots--;
    owners->slots[slot] = (Slot){0};
    owners->n_slots_used--;
    charge_free_slot(owners->programs, slot);
}
