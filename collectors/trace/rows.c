/* SPDX-License-Identifier: MIT */
#include "collectors/trace/rows.h"

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define SUBTRACT(variable, n) __atomic_fetch_sub(&(variable), n, __ATOMIC_RELAXED)

/* A row that is added to without a pause is taken as it is in the end, lest its total stick. The
 * hits that were under way then agree again at the next reading. */
#define READING_TRIES 64
#define TORN_TIMEOUT (2 * SECOND)

static size_t key_size(const Rows *rows) {
    return MAX(sizeof(OwnerKey), tracer_key_size(&rows->tracer->shape));
}

static uint32_t number_of(const Rows *rows, const Row *row) {
    return (uint32_t)(row - rows->all);
}

static void *key_of(const Rows *rows, const Row *row) {
    return rows->keys + number_of(rows, row) * key_size(rows);
}

const OwnerKey *row_owner_key(const Rows *rows, const Row *owner) {
    return key_of(rows, owner);
}

const uint64_t *row_key_words(const Rows *rows, const Row *row) {
    return (const uint64_t *)key_of(rows, row) + 1;
}

static void use_row(Rows *rows, Row *row, Row *owner) {
    *row = (Row){ROW_IN_USE, owner, .changed_at = now_usec()};
    TAILQ_INSERT_TAIL(&rows->used, row, link);
    if (row == owner)
        rows->n_owners++;
    else
        rows->n_keys++;
    if (owner && row != owner)
        LIST_INSERT_HEAD(&owner->keys, row, sibling);
}

static void leave_row(const Rows *rows, Row *row) {
    if (row->state == ROW_IN_USE && row != row->owner)
        tracer_forget_key(rows->tracer, key_of(rows, row));
    row->state = ROW_LEAVING;
    row->changed_at = now_usec();
}

/* A key may come just after its owner has left, and then its row has to leave too. */
static void on_news(const RowNews *news, void *userdata) {
    Rows *rows = userdata;
    Row *row = &rows->all[news->row];
    Row *owner =
        news->row < rows->tracer->shape.n_owner_rows ? row : &rows->all[news->key.owner_row];

    memcpy(key_of(rows, row), &news->key, key_size(rows));
    use_row(rows, row, owner == row || owner->state != ROW_FREE ? owner : NULL);
    if (owner->state != ROW_IN_USE)
        leave_row(rows, row);
}

void rows_take_news(Rows *rows) {
    tracer_take_news(rows->tracer, on_news, rows);
}

bool rows_lack_keys(const Rows *rows) {
    const TracerShape *shape = &rows->tracer->shape;

    return rows->n_keys > (size_t)(shape->n_rows - shape->n_owner_rows) / 4 * 3;
}

bool rows_are_short(const Rows *rows) {
    const TracerShape *shape = &rows->tracer->shape;

    return shape->owner_kind != OWNER_MACHINE &&
           (rows->n_owners > shape->n_owner_rows / 2 || rows_lack_keys(rows));
}

uint64_t row_take_missed(const Rows *rows, const Row *owner, Miss reason) {
    uint64_t n = 0;

    for (size_t stripe = 0; stripe < rows->tracer->shape.n_stripes; stripe++) {
        __u32 *missed = &tracer_row(rows->tracer, stripe, number_of(rows, owner))->missed[reason];

        n += LOAD(*missed) == 0 ? 0 : __atomic_exchange_n(missed, 0, __ATOMIC_RELAXED);
    }
    return n;
}

static bool is_empty(const TraceRow *stripe) {
    return (LOAD(stripe->count) | LOAD(stripe->sum)) == 0;
}

bool row_has_observations(const Rows *rows, const Row *row) {
    for (size_t stripe = 0; stripe < rows->tracer->shape.n_stripes; stripe++)
        if (!is_empty(tracer_row(rows->tracer, stripe, number_of(rows, row))))
            return true;
    return false;
}

/* Returns whether its numbers agree; see TraceRow. */
static bool read_stripe(const TraceRow *stripe, bool has_bins, TraceRow *ret) {
    uint64_t in_bins = 0;

    ret->count = LOAD(stripe->count);
    ret->sum = LOAD(stripe->sum);
    for (size_t bin = 0; has_bins && bin < HISTOGRAM_BINS; bin++)
        in_bins += ret->bins[bin] = LOAD(stripe->bins[bin]);

    bool agrees = !has_bins || in_bins == ret->count;
    if (has_bins)
        ret->count = in_bins;
    return agrees;
}

void row_take(const Rows *rows, Row *row, usec_t now, Observations *ret) {
    const TracerShape *shape = &rows->tracer->shape;
    bool insists = row->torn_since != 0 && now >= row->torn_since + TORN_TIMEOUT, is_torn = false;
    TraceRow copy;

    memset(ret, 0, shape->has_bins ? sizeof(*ret) : offsetof(Observations, bins));
    for (size_t i = 0; i < shape->n_stripes; i++) {
        TraceRow *stripe = tracer_row(rows->tracer, i, number_of(rows, row));
        bool agrees = false;

        if (is_empty(stripe))
            continue;
        for (int tries = 0; !agrees && tries < READING_TRIES; tries++)
            agrees = read_stripe(stripe, shape->has_bins, &copy);
        is_torn |= !agrees;
        if (!agrees && !insists)
            continue;

        for (size_t bin = 0; shape->has_bins && bin < HISTOGRAM_BINS; bin++)
            if (copy.bins[bin] != 0) {
                SUBTRACT(stripe->bins[bin], copy.bins[bin]);
                ret->bins[bin] += copy.bins[bin];
            }
        SUBTRACT(stripe->sum, copy.sum);
        SUBTRACT(stripe->count, copy.count);
        ret->sum += copy.sum;
        ret->count += copy.count;
    }
    if (!is_torn || row->torn_since == 0)
        row->torn_since = is_torn ? now : 0;
    if (row->state == ROW_IN_USE && row->owner->state == ROW_IN_USE)
        row->changed_at = row->owner->changed_at = now;
}

static void leave_rows(const Rows *rows, Row *owner) {
    LIST_EACH(row, &owner->keys, sibling)
        leave_row(rows, row);
    leave_row(rows, owner);
}

void rows_forget_key(Rows *rows, Row *row) {
    leave_row(rows, row);
}

void rows_forget(Rows *rows, Row *owner) {
    tracer_forget_owner(rows->tracer, row_owner_key(rows, owner));
    leave_rows(rows, owner);
}

static void stop_ignoring(const Rows *rows, IgnoredOwner *ignored) {
    if (ignored->is_in_table)
        tracer_forget_owner(rows->tracer, &ignored->key);
    ignored->is_in_table = false;
}

void rows_ignore(Rows *rows, Row *owner, bool is_refused) {
    IgnoredOwner *ignored = &rows->ignored[rows->next_ignored++ % TRACER_IGNORED_MAX];

    stop_ignoring(rows, ignored);
    *ignored = (IgnoredOwner){*row_owner_key(rows, owner), true, is_refused};
    tracer_ignore_owner(rows->tracer, &ignored->key);
    leave_rows(rows, owner);
}

void rows_reconsider(Rows *rows, bool all) {
    FOREACH(ignored, rows->ignored, MIN(rows->next_ignored, TRACER_IGNORED_MAX))
        if (all || ignored->is_refused)
            stop_ignoring(rows, ignored);
}

static void clear_row(Row *row) {
    free(row->name);
    free(row->tallies);
    *row = (Row){0};
}

bool rows_recycle(Rows *rows, usec_t now) {
    bool some_are_leaving = false;

    TAILQ_EACH_SAFE(row, &rows->used, link) {
        if (row->state != ROW_LEAVING)
            continue;
        if (now < row->changed_at + ROW_GRACE || !LIST_EMPTY(&row->keys) ||
            row_has_observations(rows, row)) {
            some_are_leaving = true;
            continue;
        }
        if (row == row->owner)
            rows->n_owners--;
        else
            rows->n_keys--;
        if (row->owner && row != row->owner)
            LIST_REMOVE(row, sibling);
        TAILQ_REMOVE(&rows->used, row, link);
        clear_row(row);
        tracer_free_row(rows->tracer, number_of(rows, row));
    }
    return some_are_leaving;
}

void rows_free(Rows *rows) {
    if (!rows)
        return;
    TAILQ_EACH_SAFE(row, &rows->used, link)
        clear_row(row);
    free(rows->all);
    free(rows->keys);
    free(rows->ignored);
    free(rows);
}

Rows *rows_new(const Tracer *tracer) {
    Rows *rows = malloc(sizeof(Rows));
    bool has_owners = tracer->shape.owner_kind != OWNER_MACHINE;

    if (!rows)
        return NULL;
    *rows = (Rows){tracer, calloc(tracer->shape.n_rows, sizeof(Row)),
                   .ignored = calloc(has_owners ? TRACER_IGNORED_MAX : 1, sizeof(IgnoredOwner))};
    TAILQ_INIT(&rows->used);
    rows->keys = calloc(tracer->shape.n_rows, key_size(rows));
    if (!rows->all || !rows->keys || !rows->ignored) {
        rows_free(rows);
        return NULL;
    }
    if (!has_owners)
        use_row(rows, rows->all, rows->all);
    return rows;
}
