/* SPDX-License-Identifier: MIT */
#include "collectors/trace/drain.h"

#include "base/loop.h"
#include "targets/cgroups.h"
#include "targets/selection.h"

#define URGENT_DRAIN_DELAY (10 * MSEC)
/* Before a bin's 32 bits can overflow. */
#define LONGEST_DRAIN_DELAY (30 * SECOND)
#define FOLDED_KEY_LIFE SECOND
#define RECONSIDER_INTERVAL (500 * MSEC)

typedef struct Values {
    char *items[FIELDS_MAX];
} Values;

static void values_done(Values *values) {
    FOREACH(value, values->items, FIELDS_MAX)
        free(*value);
}

static void drain_by(Meter *meter, usec_t when) {
    if (when < meter->due)
        timer_set(meter->timer, meter->due = when);
}

static void drain_soon(Meter *meter) {
    drain_by(meter, now_usec() + (rows_are_short(meter->rows) ? URGENT_DRAIN_DELAY : DRAIN_DELAY));
}

static bool has_cgroups(const Meter *meter) {
    return meter->recipe->owner_kind == OWNER_CGROUP;
}

static bool is_wanted(const Meter *meter, const char *owner) {
    char name[PATH_MAX];

    (void)snprintf(name, sizeof(name), "%s", owner);
    do
        if (name[0] && section_selects(meter->source->settings, name))
            return true;
    while (has_cgroups(meter) && cgroup_ascend(name));
    return false;
}

static uint64_t discard(const Meter *meter, Row *row) {
    Observations observations;

    row_take(meter->rows, row, now_usec(), &observations);
    return observations.count;
}

/* Gives it its name if it is wanted. It stays in use without one while that is not known. */
static void examine_owner(Meter *meter, Row *owner) {
    const OwnerKey *key = row_owner_key(meter->rows, owner);
    bool is_gone = false;
    const char *name = !meter->names        ? ""
                       : has_cgroups(meter) ? charger_name_cgroup(meter->names, key, &is_gone)
                                            : key->name;

    if (name && (!meter->names || is_wanted(meter, name)))
        owner->name = strdup(name);
    else if (name)
        rows_ignore(meter->rows, owner, false);
    else if (is_gone) {
        uint64_t n = discard(meter, owner);

        LIST_EACH(row, &owner->keys, sibling)
            n += discard(meter, row);
        losses_add(&meter->losses, MISS_NO_NAME, n);
        rows_forget(meter->rows, owner);
    }
}

static bool lacks_name(const Row *owner) {
    return owner && owner->state == ROW_IN_USE && !owner->name;
}

/* Returns whether some owner is still waiting for its name. The newest rows are at the end. */
static bool examine_owners(Meter *meter, bool all) {
    Row *last = TAILQ_LAST(&meter->rows->used, RowList);
    bool some_wait = false;

    rows_take_news(meter->rows);
    for (Row *row = last && !all ? last : TAILQ_FIRST(&meter->rows->used); row;
         row = TAILQ_NEXT(row, link))
        if (row == row->owner && lacks_name(row)) {
            examine_owner(meter, row);
            some_wait |= lacks_name(row);
        }
    return some_wait;
}

void meter_take_news(Meter *meter) {
    if (!meter->rows)
        return;
    (void)examine_owners(meter, false);
    drain_soon(meter);
}

/* Admits its target if need be. NULL if the name is not one, or if there is no room. */
static Sheet *find_sheet(Meter *meter, const char *name) {
    Sheet *sheet = tallies_find_sheet(&meter->tallies, name);

    if (sheet || !meter->names || !section_selects(meter->source->settings, name))
        return sheet;
    Target *target = target_set_find(meter->source->targets, name);
    if (target)
        (void)tallies_open_sheet(&meter->tallies, target);
    else
        (void)target_set_meet(meter->source->targets, name);
    sheet = tallies_find_sheet(&meter->tallies, name);
    meter->has_refused |= !sheet;
    return sheet;
}

static int add_tally(Meter *meter, Row *row, Sheet *sheet, char *const *values) {
    Tally *tally, **slot;

    int r = tallies_find(&meter->tallies, sheet, values, &tally);
    if (r < 0)
        return r;
    if (!(slot = APPEND(row->tallies, row->n_tallies)))
        return -ENOMEM;
    *slot = tally;
    row->n_folded += r > 0 || (!values && meter->tallies.n_labels > 0);
    return 0;
}

/* A cgroup's rows go to all the targets at and above it. */
static int find_tallies(Meter *meter, Row *row) {
    const Recipe *recipe = meter->rig->recipe;
    CLEANUP(values_done) Values values = {0};
    bool is_key = row != row->owner;
    char name[PATH_MAX];
    int r = 0;

    free(TAKE_PTR(row->tallies));
    row->n_tallies = row->generation = row->n_folded = 0;
    for (size_t i = 0; is_key && i < recipe->definition.n_by; i++)
        if (!(values.items[i] = value_format(&recipe->keys[i].type,
                                             row_key_words(meter->rows, row) + recipe->keys[i].word,
                                             meter->source->config->sysfs)))
            return -ENOMEM;

    (void)snprintf(name, sizeof(name), "%s", row->owner->name);
    do {
        Sheet *sheet = find_sheet(meter, name);

        r = sheet ? add_tally(meter, row, sheet, is_key ? values.items : NULL) : 0;
    } while (r >= 0 && has_cgroups(meter) && cgroup_ascend(name));
    if (r >= 0)
        row->generation = meter->tallies.generation;
    return r;
}

static void take_misses(Meter *meter, const Row *owner) {
    for (Miss reason = 0; reason < N_OWNED_MISSES; reason++) {
        uint64_t n = row_take_missed(meter->rows, owner, reason);

        losses_add(&meter->losses, reason, owner->name ? n : 0);
    }
}

/* What has no series for lack of memory waits in its row. */
static int empty_row(Meter *meter, Row *row, usec_t now) {
    Observations observations;

    if (lacks_name(row->owner) || !row_has_observations(meter->rows, row))
        return 0;
    if (!row->owner || !row->owner->name) {
        (void)discard(meter, row);
        return 0;
    }

    int r = row->generation == meter->tallies.generation ? 0 : find_tallies(meter, row);
    if (r == -ENOMEM)
        return r;
    row_take(meter->rows, row, now, &observations);
    uint64_t lost = r < 0 ? observations.count : 0;
    FOREACH(tally, row->tallies, row->n_tallies) {
        uint64_t n = tally_add(&meter->tallies, *tally, &observations);

        lost = MAX(lost, n);
    }
    losses_add(&meter->losses, MISS_NO_ROOM, lost);
    losses_add(&meter->losses, MISS_MAX_KEYS, row->n_folded > 0 ? observations.count : 0);

    if (r >= 0 && row->n_tallies == 0 && meter->names && row->owner->state == ROW_IN_USE)
        rows_ignore(meter->rows, row->owner, is_wanted(meter, row->owner->name));
    return r;
}

/* Whether it is a target itself, and is still there. These always fit, so they keep their rows. */
static bool is_running_target(const Meter *meter, const Row *owner) {
    const Sheet *sheet = tallies_find_sheet(&meter->tallies, owner->name);
    const Workload *workload = sheet ? LIST_FIRST(&sheet->target->workloads) : NULL;

    return workload && (!has_cgroups(meter) ||
                        workload->identity == row_owner_key(meter->rows, owner)->cgroup_id);
}

/* An owner loses nothing by this: it gets new rows at its next hit. */
static void make_room(Meter *meter, usec_t now) {
    TAILQ_EACH(row, &meter->rows->used, link)
        if (row == row->owner && row->state == ROW_IN_USE && row->name &&
            now >= row->changed_at + ROW_GRACE && !is_running_target(meter, row))
            rows_forget(meter->rows, row);
}

/* Or they would keep out the keys that have series, when these come from a new owner. */
static void forget_folded_keys(Meter *meter, usec_t now) {
    TAILQ_EACH(row, &meter->rows->used, link) {
        if (row == row->owner || row->state != ROW_IN_USE || row->n_folded == 0 ||
            row->n_folded < row->n_tallies)
            continue;
        if (now >= row->changed_at + FOLDED_KEY_LIFE)
            rows_forget_key(meter->rows, row);
        else
            drain_by(meter, now + FOLDED_KEY_LIFE);
    }
}

static void reconsider_refusals(Meter *meter, usec_t now) {
    if (!meter->has_refused || !meter->may_have_room)
        return;
    if (now < meter->reconsidered_at + RECONSIDER_INTERVAL) {
        drain_by(meter, meter->reconsidered_at + RECONSIDER_INTERVAL);
        return;
    }
    meter->has_refused = meter->may_have_room = false;
    meter->reconsidered_at = now;
    meter->tallies.generation++;
    rows_reconsider(meter->rows, false);
}

void meter_drain(Meter *meter) {
    usec_t now = now_usec();
    int error = 0;

    meter->due = NEVER;
    if (!meter->rows)
        return;
    drain_by(meter, now + LONGEST_DRAIN_DELAY);
    reconsider_refusals(meter, now);

    bool has_more = examine_owners(meter, true);
    TAILQ_EACH(row, &meter->rows->used, link) {
        int r = empty_row(meter, row, now);

        if (row == row->owner && !lacks_name(row))
            take_misses(meter, row);
        error = r < 0 ? r : error;
    }
    if (rows_are_short(meter->rows))
        make_room(meter, now);
    if (rows_lack_keys(meter->rows))
        forget_folded_keys(meter, now);
    has_more |= rows_recycle(meter->rows, now);
    if (has_more)
        drain_soon(meter);
    losses_take(&meter->losses, meter->rows->tracer);
    losses_add(&meter->losses, MISS_DROPPED, rig_take_skipped(meter->rig));
    if (error != meter->error)
        source_wants_update(meter->source);
    meter->error = error;
}
