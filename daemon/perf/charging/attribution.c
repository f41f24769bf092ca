/* SPDX-License-Identifier: MIT */
#include "perf/charging/attribution.h"

#include "perf/charging/drain.h"
#include "targets/cgroups.h"
#include "targets/selection.h"

#define NO_SUM UINT16_MAX

/* Leads one event from its column to the accounts. */
struct Wire {
    PlannedEvent *event;
    Lease column;
    Counter *const *counters; /* for each place, once it has started */
    size_t first_cell;
    uint16_t *sums;  /* for each CPU, which of the event's series it adds to */
    bool lacks_name; /* another metric has it */
};

/* One series of an account. */
typedef struct Cell {
    uint64_t count, time, missed; /* since its last sample */
    Accumulator accumulator;
    Part part;
} Cell;

struct Account {
    unsigned references;
    Attribution *attribution; /* NULL once it is closed */
    Target *target;
    Series **series;
    bool is_charged, has_been_charged;
    bool is_starving, was_starving; /* in this drain, and in the last */
    Account *next_charged;
    IndexKey key;
    LIST_ENTRY(Account) link;
    Cell cells[];
};

static Column *column_of(const Wire *wire) {
    return (Column *)wire->column.resource;
}

void account_unref(Account *account) {
    if (--account->references == 0)
        free(account);
}

bool account_is_open(const Account *account) {
    return account->attribution;
}

void account_charge(Account *account, size_t cpu, const uint64_t *words) {
    Attribution *attribution = account->attribution;

    FOREACH(wire, attribution->wires, attribution->n_wires) {
        const Column *column = column_of(wire);

        if (wire->sums[cpu] == NO_SUM || !column->is_installed)
            continue;
        Cell *cell = &account->cells[wire->first_cell + wire->sums[cpu]];
        cell->count += words[column->count_word];
        if (column->is_timed)
            cell->time += words[column->columns->time_word];
        if (column->missed_word != NO_WORD)
            cell->missed += words[column->missed_word];
    }
    if (!account->is_charged) {
        account->next_charged = attribution->charged;
        attribution->charged = account;
    }
    account->is_charged = account->has_been_charged = true;
}

void account_note_starving(Account *account) {
    account->is_starving = account->attribution->is_starving = true;
}

static void sample_cell(Cell *cell, Health health) {
    Accumulator *accumulator = &cell->accumulator;
    Sample sample = {SAMPLE_INCREMENT,
                     {cell->count, cell->time, cell->time - MIN(cell->missed, cell->time)}};

    if (health == HEALTH_GOOD && accumulator->state == PART_MEASURED &&
        (cell->count | cell->time) == 0)
        return;
    /* A workload that has not run has been measured too. */
    if (health == HEALTH_GOOD && !accumulator->measured)
        accumulator_add(accumulator, &(Sample){SAMPLE_READING});
    if (health == HEALTH_BAD) {
        sample.kind = SAMPLE_UNCOUNTED;
        sample.failed = true;
        sample.reading.running = accumulator->scaled ? sample.reading.running : 0;
    }
    if (health != HEALTH_WAITING || accumulator->measured) {
        accumulator_add(accumulator, &sample);
        cell->count = cell->time = cell->missed = 0;
    }
    if (health == HEALTH_WAITING)
        accumulator_add(accumulator, &(Sample){SAMPLE_MISSED});
}

/* The total of a target that has never had a slot would be a wrong 0. */
static void sample_account(Account *account) {
    const Attribution *attribution = account->attribution;
    bool is_unseen = account->was_starving && !account->has_been_charged;

    for (size_t i = 0; i < attribution->n_cells; i++)
        sample_cell(&account->cells[i], is_unseen ? HEALTH_BAD : attribution->healths[i]);
}

void attribution_end_drain(Attribution *attribution) {
    Source *source = attribution->bindings->source;

    for (Account *account; (account = attribution->charged);) {
        attribution->charged = account->next_charged;
        account->is_charged = false;
        sample_account(account);
        target_set_touch(source->targets, account->target);
    }
    if (!attribution->is_starving && !attribution->was_starving)
        return;
    LIST_EACH(account, &attribution->open, link) {
        account->was_starving = account->is_starving;
        account->is_starving = false;
        sample_account(account);
    }
    if (attribution->is_starving != attribution->was_starving)
        source_wants_update(source);
    attribution->was_starving = attribution->is_starving;
    attribution->is_starving = false;
}

/* Also for series that were missing before. */
static void connect_cells(Account *account) {
    FOREACH(wire, account->attribution->wires, account->attribution->n_wires) {
        Series *const *times = account->series + wire->event->first_series;

        for (size_t sum = 0; sum < wire->event->cpu_map->n_sums; sum++) {
            Cell *cell = &account->cells[wire->first_cell + sum];

            if (!cell->part.accumulator || cell->part.series != times[2 + sum]) {
                part_disconnect(&cell->part);
                cell->part.series = times[2 + sum];
                cell->accumulator.scaled = wire->event->code->traits.sharing == SHARING_MULTIPLEXED;
                part_connect(&cell->part, &cell->accumulator);
            }
            if (times[1]) {
                cell->part.enabled = times[0];
                cell->part.running = times[1];
            }
            wire->lacks_name |= !cell->part.series;
        }
    }
    sample_account(account);
}

int attribution_open_account(Attribution *attribution, Target *target, Series **series) {
    AUTO_FREE Account *account = calloc(1, sizeof(Account) + attribution->n_cells * sizeof(Cell));

    if (!account)
        return -ENOMEM;
    *account = (Account){1, attribution, target, series, .key.text = target->name};
    if (index_add(&attribution->accounts, &account->key) < 0)
        return -ENOMEM;
    LIST_INSERT_HEAD(&attribution->open, account, link);
    charger_of(attribution)->additions++;
    if (attribution->is_started) {
        connect_cells(account);
        charger_drain_soon(charger_of(attribution));
        source_wants_update(attribution->bindings->source);
    }
    (void)TAKE_PTR(account);
    return 0;
}

static void close_account(Account *account) {
    Attribution *attribution = TAKE_PTR(account->attribution);

    assert(!account->is_charged);
    FOREACH(cell, account->cells, attribution->n_cells)
        part_disconnect(&cell->part);
    index_remove(&attribution->accounts, &account->key);
    LIST_REMOVE(account, link);
    account_unref(account);
}

void attribution_close_account(Attribution *attribution, const Target *target) {
    Account *account = INDEX_FIND(&attribution->accounts, target->name, Account, key);

    if (!account || account->target != target)
        return;
    close_account(account);
    charger_of(attribution)->owners.cgroups_changed |= attribution->kind == WORKLOAD_CGROUP;
    charger_drain_soon(charger_of(attribution));
    source_wants_update(attribution->bindings->source);
}

static void find_account(Attribution *attribution, Owner *owner, const char *name, bool admit) {
    TargetSet *targets = attribution->bindings->source->targets;
    Account *account = INDEX_FIND(&attribution->accounts, name, Account, key);

    if (!account && !section_selects(targets->section, name))
        return;
    if (!account && admit && target_set_meet(targets, name) >= 0)
        account = INDEX_FIND(&attribution->accounts, name, Account, key);

    Account **slot = account ? APPEND(owner->accounts, owner->n_accounts) : NULL;
    if (slot) {
        *slot = account;
        account->references++;
    } else if (admit || targets->n_running >= targets->section->max_targets)
        owner->shortfall = MAX(owner->shortfall, SHORTFALL_REFUSED);
    else
        owner->shortfall = SHORTFALL_ABSENT;
}

void attribution_find_accounts(Attribution *attribution, Owner *owner, bool admit) {
    char name[PATH_MAX];

    if (owner_is_cgroup(owner) != (attribution->kind == WORKLOAD_CGROUP))
        return;
    (void)snprintf(name, sizeof(name), "%s", owner->name);
    do
        find_account(attribution, owner, name, admit);
    while (owner_is_cgroup(owner) && cgroup_ascend(name));
}

static Health health_of(const Wire *wire, const Counter *counter) {
    const Tap *tap = &column_of(wire)->taps[counter->cpu];
    const Charger *charger = (const Charger *)column_of(wire)->columns->charger;

    if (counter->failure || counter->state == COUNTER_PAUSED || column_of(wire)->index < 0 ||
        tap->error < 0 || (charger->failure && !column_of(wire)->is_installed))
        return HEALTH_BAD;
    return tap->id != 0 && counter->accumulator.measured ? HEALTH_GOOD : HEALTH_WAITING;
}

/* A failure that is not the counters' own, or NULL. */
static Failure *find_obstacle(const Wire *wire, const Charger *charger) {
    const Column *column = column_of(wire);

    if (column->index < 0)
        return failure_new(
            REASON_BUSY, 0, "count fewer events by workload, or set attribution = descriptors here",
            "BPF charges %d events at most, in all sections together", CHARGE_COLUMNS);
    if (charger->failure && !column->is_installed)
        return failure_ref(charger->failure);
    FOREACH(place, wire->event->cpu_map->places, wire->event->cpu_map->n_places)
        if (column->taps[place->cpu].error < 0)
            return failure_on_cpu(failure_new(REASON_UNSUPPORTED, column->taps[place->cpu].error,
                                              "set attribution = descriptors here",
                                              "the kernel does not let BPF read this counter"),
                                  place->cpu);
    return wire->lacks_name ? explain_taken_name(wire->event) : NULL;
}

/* Fills in the health of each of the event's series, and returns whether some has changed. */
static bool find_healths(const Attribution *attribution, const Wire *wire, uint8_t *found) {
    const CpuMap *cpu_map = wire->event->cpu_map;
    bool changed = false;

    memset(found, HEALTH_GOOD, cpu_map->n_sums);
    for (size_t i = 0; i < cpu_map->n_places; i++) {
        uint8_t *health = &found[cpu_map->places[i].sum];

        *health = (uint8_t)MAX(*health, health_of(wire, wire->counters[i]));
    }
    for (size_t sum = 0; sum < cpu_map->n_sums; sum++)
        changed |= attribution->healths[wire->first_cell + sum] != found[sum];
    return changed;
}

static bool has_new_healths(const Attribution *attribution) {
    uint8_t found[CPUS_MAX];

    FOREACH(wire, attribution->wires, attribution->n_wires)
        if (find_healths(attribution, wire, found))
            return true;
    return false;
}

/* Returns whether the health of some series has changed. The counters report their own failures,
 * but one that hides a sum is a failure even of an optional event. */
static bool update_wire(Attribution *attribution, Wire *wire, bool settled) {
    const CpuMap *cpu_map = wire->event->cpu_map;
    uint8_t found[CPUS_MAX];
    Failure *partial = NULL;
    bool changed = find_healths(attribution, wire, found);
    bool some_count = false, some_are_shown = false;

    FOREACH(counter, wire->counters, cpu_map->n_places) {
        some_count |= health_of(wire, *counter) == HEALTH_GOOD;
        partial = (*counter)->failure ? (*counter)->failure : partial;
    }
    for (size_t sum = 0; sum < cpu_map->n_sums; sum++) {
        attribution->healths[wire->first_cell + sum] = found[sum];
        some_are_shown |= found[sum] == HEALTH_GOOD;
    }

    AUTO_FAILURE Failure *obstacle = find_obstacle(wire, charger_of(attribution));
    Failure *failure = obstacle ? obstacle : attribution->bindings->source->targets->failure;
    if (!failure && some_count)
        failure = partial;
    EventState state = some_are_shown && attribution->accounts.n > 0 ? EVENT_COUNTING : EVENT_IDLE;
    event_report_set(&wire->event->report,
                     failure   ? EVENT_FAILED
                     : settled ? state
                               : EVENT_STARTING,
                     failure);
    return changed;
}

static void report_starving(Attribution *attribution) {
    AUTO_FAILURE Failure *failure =
        attribution->was_starving
            ? failure_new(REASON_BUSY, 0, "raise max_targets",
                          "BPF has no slot left for some of the section's cgroups or names")
            : NULL;

    event_report_set(&attribution->trouble, failure ? EVENT_FAILED : EVENT_NONE, failure);
}

bool attribution_update(Attribution *attribution) {
    Bindings *bindings = attribution->bindings;
    Charger *charger = charger_of(attribution);
    bool changed = false, needs_series = bindings->has_paused != attribution->has_times;

    charger_update(charger, false);
    /* What waits in the rows belongs under the old healths: time in a pause must not be scaled. */
    if (charger->columns.need_baseline || !attribution->has_drained || has_new_healths(attribution))
        charger_drain(charger, true);
    attribution->has_drained = charger->programs;
    attribution->has_times = bindings->has_paused;

    /* Another section may have let go of a name since. */
    FOREACH(wire, attribution->wires, attribution->n_wires) {
        needs_series |= wire->lacks_name;
        wire->lacks_name = false;
    }
    if (needs_series)
        LIST_EACH(account, &attribution->open, link) {
            (void)target_series_acquire(bindings, attribution->plan, account->target,
                                        account->series);
            connect_cells(account);
        }

    bool settled = charger_is_settled(charger);
    FOREACH(wire, attribution->wires, attribution->n_wires)
        changed |= update_wire(attribution, wire, settled);
    if (changed)
        LIST_EACH(account, &attribution->open, link)
            sample_account(account);
    report_starving(attribution);
    return settled;
}

static int add_wire(Attribution *attribution, PlannedEvent *event) {
    Charger *charger = charger_of(attribution);
    Wire *wire = &attribution->wires[attribution->n_wires++];

    *wire = (Wire){event, .first_cell = attribution->n_cells,
                   .sums = malloc(charger->sizes.n_cpus * sizeof(uint16_t))};
    if (!wire->sums)
        return -ENOMEM;
    memset(wire->sums, 0xff, charger->sizes.n_cpus * sizeof(uint16_t));
    FOREACH(place, event->cpu_map->places, event->cpu_map->n_places)
        wire->sums[place->cpu] = (uint16_t)place->sum;
    attribution->n_cells += event->cpu_map->n_sums;
    return column_lease(&wire->column, &charger->columns, &attribution->bindings->source->user,
                        event->code, event->group_key);
}

static int add_wires(Attribution *attribution) {
    const Plan *plan = attribution->plan;
    int r = 0;

    attribution->wires = calloc(plan->n_events, sizeof(Wire));
    if (!attribution->wires)
        return -ENOMEM;
    FOREACH(event, plan->events, plan->n_events)
        if (r >= 0 && event->is_charged)
            r = add_wire(attribution, event);
    attribution->healths = r < 0 ? NULL : calloc(attribution->n_cells, sizeof(Health));
    FOREACH(health, attribution->healths, attribution->n_cells)
        *health = HEALTH_WAITING;
    return r < 0 ? r : attribution->healths ? 0 : -ENOMEM;
}

int attribution_new(Bindings *bindings, Plan *plan, Config *config, Attribution **ret) {
    AUTO_FREE Attribution *attribution = malloc(sizeof(Attribution));

    if (!attribution)
        return -ENOMEM;
    *attribution = (Attribution){bindings, plan, plan->charged_kind};
    int r = charger_lease(&attribution->charger, bindings->source, config, plan->charge_sizes);
    if (r < 0)
        return r;

    /* What a shared column has counted so far is not this section's. */
    charger_drain(charger_of(attribution), true);
    charger_of(attribution)->n_prepared++;
    event_report_open_like(&attribution->trouble, &bindings->source->trouble);
    r = add_wires(attribution);
    if (r < 0)
        attribution_free(TAKE_PTR(attribution));
    *ret = TAKE_PTR(attribution);
    return r;
}

void attribution_start(Attribution *attribution, const Binding *machine) {
    Charger *charger = charger_of(attribution);

    FOREACH(wire, attribution->wires, attribution->n_wires) {
        wire->counters = binding_counters_of(machine, wire->event);
        FOREACH(counter, wire->counters, wire->event->cpu_map->n_places)
            column_tap(column_of(wire), *counter);
        (void)update_wire(attribution, wire, false);
    }
    LIST_EACH(account, &attribution->open, link)
        connect_cells(account);
    attribution->is_started = true;
    LIST_INSERT_HEAD(&charger->attributions, attribution, link);
    charger->n_prepared--;
    charger->generation++;
    charger->doubts_rings = true;
}

void attribution_free(Attribution *attribution) {
    if (!attribution)
        return;

    Charger *charger = charger_of(attribution);
    LIST_EACH_SAFE(account, &attribution->open, link)
        close_account(account);
    FOREACH(wire, attribution->wires, attribution->n_wires) {
        if (wire->counters)
            FOREACH(place, wire->event->cpu_map->places, wire->event->cpu_map->n_places)
                column_untap(column_of(wire), place->cpu);
        lease_drop(&wire->column);
        free(wire->sums);
    }
    if (attribution->is_started)
        LIST_REMOVE(attribution, link);
    else
        charger->n_prepared--;
    charger->generation++;
    charger_drain_soon(charger);
    event_report_close(&attribution->trouble);
    lease_drop(&attribution->charger);
    free(attribution->wires);
    free(attribution->healths);
    free(attribution);
}
