/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/queue.h>

#include "base/index.h"
#include "ipc/snapshot.h"
#include "metrics/accumulator.h"

/* Every series and its total. Whatever feeds a series attaches an Input to it, and several may:
 * the CPUs of a socket, or a counter before and after a reload. A series without inputs is not
 * shown but keeps its total, so that it carries on from there if its CPU, PMU or event returns. */

#define SERIES_MAX 1000000

typedef struct Store {
    size_t n_series;
    Index families, label_sets;
    TAILQ_HEAD(, Series) orphans; /* transient or empty series without inputs, the oldest first */
    size_t n_orphans;
    bool layout_changed;
} Store;

typedef struct Family Family;

/* The metrics of one source; no other may use their names while it does. */
typedef struct MetricOwner {
    const char *section;
    const char *collector;
    TAILQ_HEAD(, Family) families;
    uint64_t version; /* changes when one of its series comes or goes */
    /* Its series as of a version: walking the lists would be one cache miss after another. */
    struct Series **row;
    size_t n_row;
    uint64_t row_version;

    usec_t last_tick;
    usec_t interval;    /* the last */
    usec_t tick_length; /* how long the last reading took */
    usec_t uncertainty; /* of the last interval, as its two readings differed in length */
    unsigned ticks;
    bool has_latecomers; /* some series that has not failed was not shown for all of the last
                            interval */
} MetricOwner;

/* Its texts are copied. */
typedef struct Metric {
    const char *name; /* see metric_name() */
    MetricType type;
    const char *help;
    const char *unit;
    double scale; /* 0 is taken as 1 */
    const char *event;
    MetricOwner *owner; /* NULL in pmud's metrics about itself */
    bool transient;     /* its series may never return, so their totals are not kept for good */
} Metric;

typedef enum InputState {
    INPUT_PENDING, /* not measured yet: a series waits for it before it first shows */
    INPUT_MEASURED,
    INPUT_FAILED, /* hides the series: a sum with a part missing would be a wrong number */
    N_INPUT_STATES,
} InputState;

/* Most label sets are those of several metrics, so each is kept once. */
typedef struct LabelSet {
    IndexKey key;
    unsigned references;
    uint32_t offset; /* for publish() */
    char text[];
} LabelSet;

/* What each sample touches comes first. */
typedef struct Series {
    Reading total; /* its times cover only the current timer interval */
    uint64_t value_at_tick;
    double rate;
    double scale;
    float coverage;
    unsigned inputs[N_INPUT_STATES];
    uint32_t held_back, held_back_at_tick; /* the sum of its inputs' */
    bool timely; /* the last interval's count is its own: none was put off, or made up for */
    bool shown;
    bool seen_at_tick;
    bool is_real;
    bool is_counter;
    bool transient;
    TAILQ_ENTRY(Series) link, orphan_link;

    double real;        /* the value, if `is_real` */
    usec_t orphaned_at; /* 0 unless it is among the orphans */
    Family *family;
    union {
        IndexKey key;
        char *labels; /* a LabelSet's text; not to be changed */
    };
} Series;

static inline LabelSet *label_set_of(const Series *series) {
    return CONTAINER_OF(series->labels, LabelSet, text);
}

struct Family {
    TAILQ_HEAD(, Series) series;
    TAILQ_ENTRY(Family) link;
    MetricType type;
    MetricOwner *owner;
    char *help, *unit, *event;
    size_t n_attached; /* series that have inputs */
    Index by_labels;
    Store *store;
    IndexKey key;
    char name[];
};

typedef struct Input {
    Series *series; /* NULL while detached */
    InputState state;
    uint32_t held_back; /* milliseconds */
} Input;

/* Forgets the orphans that have had no input for ten minutes, or of which there are too many. */
void store_expire(Store *store, usec_t now);
void store_done(Store *store);
void metric_owner_init(MetricOwner *owner, const char *section, const char *collector);

void metric_owner_done(MetricOwner *owner);
/* Ends a timer interval: fixes the rate and coverage of the owner's series. */
void metric_owner_tick(MetricOwner *owner, usec_t now);

/* Attaches as pending. -EEXIST if another owner, or a metric of another type, has the name.
 * NULL labels, as from a failed Buffer, give -ENOMEM. -EDQUOT beyond SERIES_MAX, but not for
 * pmud's metrics about itself, which have to tell of it. */
int input_attach(Input *input, Store *store, const Metric *metric, const char *labels);

/* These do nothing to a detached input. */
void input_set_state(Input *input, InputState state);
void input_set_value(Input *input, uint64_t value);
/* Says for how much enabled time the input's count is still to come; see Accumulator.unscaled. */
void input_hold_back(Input *input, uint64_t nanoseconds);
/* NaN hides the series. */
void input_set_real(Input *input, double value);
void input_detach(Input *input);
/* Detaches, and if it was the last input drops the total too: for series that will not return. */
void input_forget(Input *input);

static inline void series_add(Series *series, Reading delta) {
    series->total.value = add_saturating(series->total.value, delta.value);
    series->total.enabled += delta.enabled;
    series->total.running += delta.running;
}

static inline bool series_is_attached(const Series *series) {
    return series->inputs[INPUT_PENDING] || series->inputs[INPUT_MEASURED] ||
           series->inputs[INPUT_FAILED];
}

SnapshotValue series_value(Series *series);
