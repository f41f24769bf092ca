/* SPDX-License-Identifier: MIT */
#include "perf/charging/column.h"

#include "base/text.h"

typedef struct ColumnRequest {
    Columns *columns;
    const EventCode *code;
} ColumnRequest;

void columns_init(Columns *columns, Resource *charger, size_t n_cpus) {
    *columns = (Columns){charger, n_cpus, .time_word = NO_WORD};
}

/* One more than the highest that is taken. */
static size_t extent(const uint8_t *uses, size_t n) {
    while (n > 0 && uses[n - 1] != USE_TAKEN)
        n--;
    return n;
}

size_t columns_blocks_wanted(const Columns *columns) {
    return (extent(columns->word_uses, CHARGE_WORDS) + BLOCK_WORDS - 1) / BLOCK_WORDS;
}

/* -1 if none is free. */
static int take_first_free(uint8_t *uses, size_t n) {
    uint8_t *use = memchr(uses, USE_FREE, n);

    if (use)
        *use = USE_TAKEN;
    return use ? (int)(use - uses) : -1;
}

static uint16_t take_word(Columns *columns) {
    return (uint16_t)take_first_free(columns->word_uses, CHARGE_WORDS);
}

static void leave_word(Columns *columns, uint16_t *word) {
    if (*word != NO_WORD)
        columns->word_uses[*word] = USE_LEAVING;
    *word = NO_WORD;
}

void columns_end_drain(Columns *columns) {
    FOREACH(use, columns->column_uses, CHARGE_COLUMNS)
        *use = *use == USE_LEAVING ? USE_FREE : *use;
    FOREACH(use, columns->word_uses, CHARGE_WORDS)
        *use = *use == USE_LEAVING ? USE_FREE : *use;
    columns->need_baseline = false;
}

static void take_out(Tap *tap, int cpu) {
    Columns *columns = tap->column->columns;
    ChargeCpu *state = &columns->programs->cpus[cpu];

    /* The map still holds a counter that has been closed, so its last counts can be had. */
    charge_flush(columns->programs, cpu);
    __atomic_store_n(&state->columns[tap->column->index].wanted_epoch, 0, __ATOMIC_SEQ_CST);
    (void)charge_set_counter(columns->programs, cpu, (unsigned)tap->column->index, -1);
    tap->id = 0;
    tap->has_been_out = true;
}

static void put_in(Tap *tap, int cpu, const EventFd *event) {
    Columns *columns = tap->column->columns;
    ChargeCpu *state = &columns->programs->cpus[cpu];

    tap->error =
        charge_set_counter(columns->programs, cpu, (unsigned)tap->column->index, event->fd);
    if (tap->error < 0)
        return;
    columns->epochs += columns->epochs == UINT32_MAX ? 2 : 1;
    __atomic_store_n(&state->columns[tap->column->index].wanted_epoch, columns->epochs,
                     __ATOMIC_SEQ_CST);
    tap->id = event->id;
    columns->need_baseline = true;
    if (tap->has_been_out)
        cpuset_add(&columns->doubtful_cpus, cpu);
}

/* Brings the programs in line with the tap's counter. */
static void follow(Tap *tap) {
    const Column *column = tap->column;
    const Counter *counter = counter_of(&tap->lease);
    Group *group = counter && counter->state == COUNTER_OPEN ? counter->group : NULL;
    const EventFd *event = group ? group_fd(group, 0, counter->member) : NULL;
    int cpu = (int)(tap - column->taps);

    if (!column->is_installed)
        return;
    if (tap->id != 0 && (!event || event->id != tap->id))
        take_out(tap, cpu);
    if (event && tap->id == 0) {
        group->in_map = true;
        put_in(tap, cpu, event);
    }
    if (tap->is_counted != (counter != NULL))
        column->columns->programs->cpus[cpu].n_users += counter ? 1U : -1U;
    tap->is_counted = counter != NULL;
}

static void on_counter_news(ResourceUser *user) {
    follow(CONTAINER_OF(user, Tap, user));
}

static bool has_word(const Columns *columns, uint16_t word) {
    return word == NO_WORD || word < columns->n_blocks * BLOCK_WORDS;
}

static void tell_programs(const Column *column) {
    const Columns *columns = column->columns;
    ChargeControl *control = columns->programs->control;

    control->columns[column->index].count_word = column->count_word;
    control->columns[column->index].missed_word = column->missed_word;
    control->time_word = has_word(columns, columns->time_word) ? columns->time_word : NO_WORD;
    control->n_columns = (uint32_t)extent(columns->column_uses, CHARGE_COLUMNS);
}

static void install(Column *column) {
    const Columns *columns = column->columns;

    if (column->is_installed || column->index < 0 || !columns->programs ||
        !has_word(columns, column->count_word) || !has_word(columns, column->missed_word) ||
        (column->is_timed && !has_word(columns, columns->time_word)))
        return;
    column->is_installed = true;
    tell_programs(column);
    FOREACH(tap, column->taps, columns->n_cpus)
        follow(tap);
}

void columns_install(Columns *columns, const ChargePrograms *programs, size_t n_blocks) {
    columns->programs = programs;
    columns->n_blocks = n_blocks;
    LIST_EACH(column, &columns->list, link)
        install(column);
}

static void give_back(Column *column) {
    Columns *columns = column->columns;

    leave_word(columns, &column->count_word);
    leave_word(columns, &column->missed_word);
    if (column->is_timed && --columns->n_timed == 0)
        leave_word(columns, &columns->time_word);
    if (column->index >= 0)
        columns->column_uses[column->index] = USE_LEAVING;
    if (column->is_installed)
        tell_programs(column);
    column->is_timed = false;
    column->index = -1;
}

static int switch_on(Resource *resource, void *argument) {
    const ColumnRequest *request = argument;
    Column *column = (Column *)resource;
    Columns *columns = request->columns;
    bool is_multiplexed = request->code->traits.sharing == SHARING_MULTIPLEXED;

    column->taps = calloc(columns->n_cpus, sizeof(Tap));
    if (!column->taps)
        return -ENOMEM;
    FOREACH(tap, column->taps, columns->n_cpus)
        *tap = (Tap){column, .user = {columns->charger->name, on_counter_news}};
    column->columns = columns;
    resource_hold(columns->charger, 1);
    LIST_INSERT_HEAD(&columns->list, column, link);

    column->index = take_first_free(columns->column_uses, CHARGE_COLUMNS);
    column->count_word = take_word(columns);
    column->missed_word = is_multiplexed ? take_word(columns) : NO_WORD;
    column->is_timed = event_code_is_hardware(request->code);
    if (column->is_timed && columns->n_timed++ == 0)
        columns->time_word = take_word(columns);
    if (column->index < 0 || column->count_word == NO_WORD ||
        (is_multiplexed && column->missed_word == NO_WORD) ||
        (column->is_timed && columns->time_word == NO_WORD))
        give_back(column);
    install(column);
    return 0;
}

static void switch_off(Resource *resource) {
    Column *column = (Column *)resource;

    give_back(column);
    LIST_REMOVE(column, link);
    free(column->taps);
    resource_release(column->columns->charger, 1);
}

int column_lease(Lease *lease, Columns *columns, ResourceUser *user, const EventCode *code,
                 const char *group_key) {
    static const ResourceKind kind = {"column", sizeof(Column), .switch_on = switch_on,
                                      .switch_off = switch_off};
    AUTO_FREE char *key =
        format_text("%s %s %s", columns->charger->name, or_empty(group_key), code->key);

    return key ? lease_take(lease, columns->charger->table,
                            &(ResourceRequest){&kind, key, code->name,
                                               .argument = &(ColumnRequest){columns, code}},
                            user)
               : -ENOMEM;
}

void column_tap(Column *column, Counter *counter) {
    Tap *tap = &column->taps[counter->cpu];

    if (tap->n_users++ == 0)
        lease_join(&tap->lease, &counter->resource, &tap->user, NULL);
    follow(tap);
}

void column_untap(Column *column, int cpu) {
    Tap *tap = &column->taps[cpu];

    if (--tap->n_users > 0)
        return;
    lease_drop(&tap->lease);
    follow(tap);
}
