/* SPDX-License-Identifier: MIT */
#include "metrics/store.h"

#include <math.h>

#include "base/text.h"

#define ORPHAN_LIFETIME (10 * MINUTE)
#define ORPHANS_MAX 16384

static void orphan(Series *series) {
    Store *store = series->family->store;

    if (store->n_orphans++ == 0)
        TAILQ_INIT(&store->orphans);
    series->orphaned_at = now_usec();
    TAILQ_INSERT_TAIL(&store->orphans, series, orphan_link);
}

static void adopt(Series *series) {
    Store *store = series->family->store;

    if (TAKE(series->orphaned_at, 0) == 0)
        return;
    store->n_orphans--;
    TAILQ_REMOVE(&store->orphans, series, orphan_link);
}

static LabelSet *label_set_acquire(Store *store, const char *text) {
    LabelSet *set = INDEX_FIND(&store->label_sets, text, LabelSet, key);
    size_t size = strlen(text) + 1;

    if (!set && (set = calloc(1, sizeof(LabelSet) + size))) {
        set->key.text = memcpy(set->text, text, size);
        if (index_add(&store->label_sets, &set->key) < 0)
            free(TAKE_PTR(set));
    }
    if (set)
        set->references++;
    return set;
}

static void label_set_release(Store *store, LabelSet *set) {
    if (--set->references > 0)
        return;
    index_remove(&store->label_sets, &set->key);
    free(set);
}

static void series_free(Series *series) {
    adopt(series);
    series->family->store->n_series--;
    index_remove(&series->family->by_labels, &series->key);
    TAILQ_REMOVE(&series->family->series, series, link);
    label_set_release(series->family->store, label_set_of(series));
    free(series);
}

static void family_free(IndexKey *key, void *userdata) {
    Family *family = CONTAINER_OF(key, Family, key);

    while (!TAILQ_EMPTY(&family->series))
        series_free(TAILQ_FIRST(&family->series));
    free(family->help);
    free(family->unit);
    free(family->event);
    free(family);
}

void store_expire(Store *store, usec_t now) {
    for (Series *oldest;
         (oldest = TAILQ_FIRST(&store->orphans)) &&
         (store->n_orphans > ORPHANS_MAX || now >= oldest->orphaned_at + ORPHAN_LIFETIME);)
        series_free(oldest);
}

void store_done(Store *store) {
    index_walk(&store->families, family_free, NULL);
    index_done(&store->families);
}

void metric_owner_init(MetricOwner *owner, const char *section, const char *collector) {
    *owner = (MetricOwner){.section = section, .collector = collector};
    TAILQ_INIT(&owner->families);
}

static bool update_shown(Series *series) {
    bool whole = series->inputs[INPUT_MEASURED] > 0 && series->inputs[INPUT_PENDING] == 0;

    series->shown = (series->shown || whole) && series->inputs[INPUT_FAILED] == 0;
    return series->shown;
}

static void series_tick(Series *series, double per_second) {
    bool whole_interval = series->seen_at_tick;

    series->seen_at_tick = update_shown(series);
    uint64_t moved = (uint64_t)MAX(series->held_back, series->held_back_at_tick) * MSEC * 1000;
    series->timely = moved <= series->total.enabled / 10;
    series->held_back_at_tick = series->held_back;
    series->rate = series->coverage = NAN;
    if (whole_interval && series->seen_at_tick) {
        Reading total = series->total;

        if (series->is_counter)
            series->rate =
                (double)(total.value - series->value_at_tick) * series->scale * per_second;
        series->coverage =
            total.running >= total.enabled ? 1 : (float)total.running / (float)total.enabled;
    }
    series->value_at_tick = series->total.value;
    series->total.enabled = series->total.running = 0;
}

static bool line_up(MetricOwner *owner) {
    Family *family;
    Series *series;

    metric_owner_done(owner);
    TAILQ_FOREACH(family, &owner->families, link)
        TAILQ_FOREACH(series, &family->series, link) {
            if (!series_is_attached(series))
                continue;
            Series **slot = APPEND(owner->row, owner->n_row);
            if (!slot)
                return false;
            *slot = series;
        }
    owner->row_version = owner->version;
    return true;
}

void metric_owner_done(MetricOwner *owner) {
    free(TAKE_PTR(owner->row));
    owner->n_row = 0;
}

/* Without memory, the interval goes on until the next tick. */
void metric_owner_tick(MetricOwner *owner, usec_t now) {
    if (now <= owner->last_tick || (owner->row_version != owner->version && !line_up(owner)))
        return;

    double per_second = (double)SECOND / (double)(now - owner->last_tick);
    owner->has_latecomers = false;
    FOREACH(series, owner->row, owner->n_row) {
        series_tick(*series, per_second);
        owner->has_latecomers |= (*series)->inputs[INPUT_FAILED] == 0 && isnan((*series)->coverage);
    }
    usec_t length = now_usec() - now;
    owner->uncertainty = MAX(length, owner->tick_length) - MIN(length, owner->tick_length);
    owner->tick_length = length;
    owner->interval = now - TAKE(owner->last_tick, now);
    owner->ticks++;
}

static int describe(Family *family, char **field, const char *text) {
    if (streq(or_empty(*field), or_empty(text)))
        return 0;
    family->store->layout_changed = true;
    return set_text(field, text);
}

/* OpenMetrics reserves NAME_created for every counter NAME. */
static bool clashes_with_created(const Store *store, const Metric *metric) {
    size_t length = strlen(metric->name);
    bool is_created = endswith(metric->name, "_created");
    AUTO_FREE char *name = is_created ? strndup(metric->name, length - strlen("_created"))
                                      : format_text("%s_created", metric->name);
    const Family *other = name ? INDEX_FIND(&store->families, name, Family, key) : NULL;

    return other && other->n_attached > 0 &&
           (is_created ? other->type : metric->type) == METRIC_COUNTER;
}

static int find_family(Store *store, const Metric *metric, Family **ret) {
    Family *family = INDEX_FIND(&store->families, metric->name, Family, key);

    if (!family) {
        size_t size = strlen(metric->name) + 1;

        family = calloc(1, sizeof(Family) + size);
        if (!family)
            return -ENOMEM;
        family->key.text = memcpy(family->name, metric->name, size);
        family->store = store;
        TAILQ_INIT(&family->series);
        if (index_add(&store->families, &family->key) < 0) {
            free(family);
            return -ENOMEM;
        }
    }
    if (family->n_attached > 0 ? family->owner != metric->owner || family->type != metric->type
                               : clashes_with_created(store, metric))
        return -EEXIST;
    if (describe(family, &family->help, metric->help) < 0 ||
        describe(family, &family->unit, metric->unit) < 0 ||
        describe(family, &family->event, metric->event) < 0)
        return -ENOMEM;
    family->type = metric->type;
    *ret = family;
    return 0;
}

static Series *find_series(Family *family, const char *labels) {
    Series *series = INDEX_FIND(&family->by_labels, labels, Series, key);
    if (series)
        return series;

    LabelSet *set = label_set_acquire(family->store, labels);
    if (!set)
        return NULL;
    if ((series = malloc(sizeof(Series))))
        *series = (Series){.family = family, .labels = set->text};
    if (!series || index_add(&family->by_labels, &series->key) < 0) {
        label_set_release(family->store, set);
        free(series);
        return NULL;
    }
    TAILQ_INSERT_TAIL(&family->series, series, link);
    family->store->n_series++;
    return series;
}

static void forget_interval(Series *series) {
    series->seen_at_tick = false;
    series->rate = series->coverage = NAN;
}

int input_attach(Input *input, Store *store, const Metric *metric, const char *labels) {
    double scale = metric->scale > 0 ? metric->scale : 1;
    Family *family;

    int r = labels ? find_family(store, metric, &family) : -ENOMEM;
    if (r < 0)
        return r;

    if (metric->owner && store->n_series >= SERIES_MAX && !index_find(&family->by_labels, labels))
        return -EDQUOT;
    Series *series = find_series(family, labels);
    if (!series)
        return -ENOMEM;
    if (series->scale != scale) {
        if (metric->type == METRIC_COUNTER && series->scale > 0)
            series->total.value = rescale_total(series->total.value, series->scale, scale);
        series->scale = scale;
        forget_interval(series);
    }
    if (!series_is_attached(series)) {
        adopt(series);
        series->transient = metric->transient;
        series->is_counter = metric->type == METRIC_COUNTER;
        if (metric->type == METRIC_GAUGE || metric->type == METRIC_AGE)
            series->total.value = 0;
        series->is_real &= metric->type == METRIC_HISTOGRAM;
        if (metric->owner)
            metric->owner->version++;
        if (family->n_attached++ == 0 && (family->owner = metric->owner))
            TAILQ_INSERT_TAIL(&family->owner->families, family, link);
        store->layout_changed = true;
    }
    *input = (Input){series, INPUT_PENDING};
    series->inputs[INPUT_PENDING]++;
    return 0;
}

void input_set_state(Input *input, InputState state) {
    if (!input->series || input->state == state)
        return;
    input->series->inputs[input->state]--;
    input->series->inputs[state]++;
    input->state = state;
    if (state == INPUT_FAILED) {
        input->series->shown = false;
        forget_interval(input->series);
    }
}

void input_set_value(Input *input, uint64_t value) {
    if (!input->series)
        return;
    input->series->total.value = value;
    input_set_state(input, INPUT_MEASURED);
}

void input_hold_back(Input *input, uint64_t nanoseconds) {
    uint32_t milliseconds = (uint32_t)(MIN(nanoseconds / 1000, HOUR) / MSEC);

    if (input->series && milliseconds != input->held_back)
        input->series->held_back += milliseconds - TAKE(input->held_back, milliseconds);
}

void input_set_real(Input *input, double value) {
    if (!input->series)
        return;
    input->series->is_real = true;
    input->series->real = value;
    input_set_state(input, isnan(value) ? INPUT_FAILED : INPUT_MEASURED);
}

void input_detach(Input *input) {
    Series *series = TAKE_PTR(input->series);
    if (!series)
        return;

    series->inputs[input->state]--;
    series->held_back -= input->held_back;
    if (series_is_attached(series))
        return;

    Family *family = series->family;
    series->shown = false;
    forget_interval(series);
    if (family->owner)
        family->owner->version++;
    if (--family->n_attached == 0 && family->owner) {
        TAILQ_REMOVE(&family->owner->families, family, link);
        family->owner = NULL;
    }
    family->store->layout_changed = true;
    /* Nothing is lost with an empty total, and a failed set-up may leave a store full of them. */
    if (series->transient || series->total.value == 0)
        orphan(series);
}

void input_forget(Input *input) {
    Series *series = input->series;

    input_detach(input);
    if (series && !series_is_attached(series))
        series_free(series);
}

SnapshotValue series_value(Series *series) {
    SnapshotValue value = {
        .rate = series->rate, .coverage = series->coverage, .kind = VALUE_INTEGER};
    uint64_t total = series->total.value;
    double scale = series->scale;

    if (!update_shown(series))
        return (SnapshotValue){.kind = VALUE_ABSENT};
    if (series->is_real)
        return (SnapshotValue){
            .real = series->real, .rate = NAN, .coverage = series->coverage, .kind = VALUE_REAL};
    if (scale >= 1 && scale < 0x1p53 && scale == (double)(uint64_t)scale &&
        !__builtin_mul_overflow(total, (uint64_t)scale, &value.integer))
        return value;

    /* 1e-9 has no exact double but 1e9 has, so dividing gives the shorter decimal. */
    double divisor = scale < 1 && scale > 0x1p-53 ? (double)(uint64_t)(1 / scale + 0.5) : 0;
    value.kind = VALUE_REAL;
    value.real =
        divisor > 0 && 1 / divisor == scale ? (double)total / divisor : (double)total * scale;
    return value;
}
