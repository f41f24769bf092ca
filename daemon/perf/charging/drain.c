/* SPDX-License-Identifier: MIT */
#include "perf/charging/drain.h"

#include "base/log.h"
#include "base/loop.h"
#include "perf/charging/attribution.h"

#define URGENT_DRAIN_DELAY (10 * MSEC)
/* A task may still be ending after its cgroup has been removed. */
#define NAME_MEMORY (5 * SECOND)
#define REFUSAL_MEMORY (10 * SECOND)

const LossText loss_texts[N_LOSSES] = {
    {"no_slot", "BPF had no slot left for some cgroups or names, so totals lack what these did. "
                "Remedy: raise max_targets"},
    {"no_name",
     "Some cgroups came and went before their paths were known, so totals lack what they did. "
     "Remedy: if cgroup.subtree_control of the root is empty, enable any controller there"},
    {"no_room", "More cgroups or names appeared at once than BPF could note, so totals lack some "
                "of what they did. Remedy: raise max_targets"},
};

static void count_loss(Charger *charger, Loss loss, uint64_t n) {
    Series *metric = charger->lost_metrics[loss];

    if (n == 0)
        return;
    if (!(charger->losses & 1U << loss))
        log_warning("%s.", loss_texts[loss].note);
    charger->losses |= 1U << loss;
    series_set(metric, metric->total + n);
    LIST_EACH(attribution, &charger->attributions, link)
        target_set_note_loss(attribution->bindings->source->targets, loss_texts[loss].note);
}

void charger_drain_by(Charger *charger, usec_t when) {
    if (when < charger->due)
        timer_set(charger->timer, charger->due = when);
}

void charger_drain_soon(Charger *charger) {
    charger_drain_by(charger, now_usec() + (charger_is_short_of_slots(charger) ? URGENT_DRAIN_DELAY
                                                                               : DRAIN_DELAY));
}

/* A cgroup's record is written before anything can run in it. */
void charger_take_news(Charger *charger) {
    charge_take_news(charger->programs, owners_hear, &charger->owners);
    FOREACH(ring, charger->rings, charger->sizes.n_cpus)
        cgroup_ring_read(ring, owners_name_cgroup, &charger->owners);
}

static void drop_accounts(Owner *owner) {
    FOREACH(account, owner->accounts, owner->n_accounts)
        account_unref(*account);
    free(TAKE_PTR(owner->accounts));
    owner->n_accounts = 0;
}

/* With `has_run`, its targets are admitted if need be. */
static void seek_accounts(Charger *charger, Owner *owner, bool has_run) {
    bool is_current =
        !owner->is_new && owner->sought_in == charger->generation &&
        (owner->shortfall == SHORTFALL_NONE || owner->additions == charger->additions) &&
        (owner->shortfall != SHORTFALL_ABSENT || !has_run);

    FOREACH(account, owner->accounts, owner->n_accounts)
        is_current &= account_is_open(*account);
    if (is_current)
        return;

    drop_accounts(owner);
    owner->shortfall = SHORTFALL_NONE;
    LIST_EACH(attribution, &charger->attributions, link)
        attribution_find_accounts(attribution, owner, has_run || owner->is_new);
    owner->is_new = false;
    owner->sought_in = charger->generation;
    owner->additions = charger->additions;
    owner->sought_at = now_usec();
}

/* Returns whether the row had anything. */
static bool take_row(ChargeRow *row, uint64_t *words) {
    uint64_t any = 0;

    for (size_t i = 0; i < BLOCK_WORDS; i++)
        any |= words[i] = __atomic_load_n(&row->words[i], __ATOMIC_RELAXED);
    for (size_t i = 0; any != 0 && i < BLOCK_WORDS; i++)
        if (words[i] != 0)
            words[i] = __atomic_exchange_n(&row->words[i], 0, __ATOMIC_RELAXED);
    return any != 0;
}

/* `owner` is NULL if the counts are nobody's. */
static void empty_slot(Charger *charger, uint32_t slot, Owner *owner) {
    ChargeRow *const *blocks = charger->programs->blocks;
    size_t n_cpus = charger->sizes.n_cpus, n_blocks = charger->columns.n_blocks;
    uint64_t words[CHARGE_WORDS];
    bool has_run = false;

    for (size_t cpu = 0; cpu < n_cpus; cpu++) {
        bool any = false;

        for (size_t block = 0; block < n_blocks; block++)
            any |= take_row(&blocks[block][slot * n_cpus + cpu], words + block * BLOCK_WORDS);
        if (!any || !owner)
            continue;
        if (!has_run)
            seek_accounts(charger, owner, has_run = true);
        FOREACH(account, owner->accounts, owner->n_accounts)
            account_charge(*account, cpu, words);
    }
}

/* The rows of a cgroup wait for its name. */
static void empty_slots(Charger *charger) {
    Owners *owners = &charger->owners;

    for (uint32_t number = 0; number < charger->sizes.n_slots; number++) {
        Slot slot = owners->slots[number];
        bool is_named = slot.owner && slot.owner->name;

        if (is_named || slot.leaving)
            empty_slot(charger, number, is_named ? slot.owner : NULL);
        if (slot.leaving)
            owners_free_slot(owners, number);
    }
}

static void serve(Charger *charger, Owner *owner) {
    bool starved = owner->slot == NO_SLOT && !owner_take_slot(&charger->owners, owner);

    count_loss(charger, LOSS_NO_SLOT, (starved || owner->came_without_slot) && !owner->starved);
    owner->starved = starved;
    FOREACH(account, owner->accounts, starved ? owner->n_accounts : 0)
        account_note_starving(*account);
}

/* Decides what becomes of an owner that is in the programs' table. */
static void review(Charger *charger, Owner *owner, usec_t now) {
    Owners *owners = &charger->owners;
    bool crowded =
        owners->n_in_table - MIN(owners->n_slots_used, owners->n_in_table) > IGNORED_MAX / 2;

    if (!owner->name) {
        count_loss(charger, LOSS_NO_NAME, owner->gone_at != 0);
        if (owner->gone_at != 0)
            owner_forget(owners, owner);
        else
            charger->lacks_names = true;
        return;
    }

    seek_accounts(charger, owner, false);
    if (owner->n_accounts > 0)
        serve(charger, owner);
    else
        owner->starved = false;
    owner->came_without_slot = false;

    bool try_again =
        owner->shortfall == SHORTFALL_ABSENT || crowded ||
        (owner->shortfall == SHORTFALL_REFUSED && now >= owner->sought_at + REFUSAL_MEMORY);
    if (owner->gone_at != 0 || (owner->n_accounts == 0 && try_again))
        owner_forget(owners, owner);
    else if (owner->n_accounts == 0)
        owner_ignore(owners, owner);
}

/* Also sets the timer for what is left to do. */
static void review_owners(Charger *charger) {
    usec_t now = now_usec();

    charger->lacks_names = charger->has_starving = false;
    TAILQ_EACH_SAFE(owner, &charger->owners.list, link) {
        if (owner->in_table)
            review(charger, owner, now);
        charger->has_starving |= owner->in_table && owner->starved;
        if (owner->in_table)
            continue;
        if (owner->n_slots > 0) {
            charger_drain_soon(charger);
            continue;
        }
        drop_accounts(owner);
        if (!owner_is_cgroup(owner) || (owner->gone_at != 0 && now >= owner->gone_at + NAME_MEMORY))
            owner_free(&charger->owners, owner);
        else if (owner->gone_at != 0)
            charger_drain_by(charger, owner->gone_at + NAME_MEMORY + SECOND);
    }
}

void charger_drain(Charger *charger, bool afresh) {
    uint64_t round = services_of(&charger->resource)->round;
    ChargePrograms *programs = charger->programs;

    if (!programs || charger->n_prepared > 0 || (!afresh && charger->drained_in == round))
        return;
    charger->drained_in = round;
    if (charger->due != NEVER)
        timer_set(charger->timer, charger->due = NEVER);

    for (uint32_t cpu = 0; cpu < charger->sizes.n_cpus; cpu++)
        if (programs->cpus[cpu].n_users > 0)
            charge_flush(programs, (int)cpu);
    charger_take_news(charger);
    empty_slots(charger);
    columns_end_drain(&charger->columns);
    review_owners(charger);

    uint64_t lost = __atomic_load_n(&programs->control->lost, __ATOMIC_RELAXED);
    count_loss(charger, LOSS_NO_ROOM, lost - charger->lost_seen);
    charger->lost_seen = lost;
    LIST_EACH(attribution, &charger->attributions, link)
        attribution_end_drain(attribution);
    charger_update(charger, false);
}

void charger_forget_owners(Charger *charger) {
    TAILQ_EACH_SAFE(owner, &charger->owners.list, link) {
        drop_accounts(owner);
        owner_free(&charger->owners, owner);
    }
    free(charger->owners.slots);
}
