/* SPDX-License-Identifier: MIT */
#include "metrics/derived.h"

#include <errno.h>
#include <math.h>

#include "metrics/naming.h"

struct DerivedSeries {
    Input output;
    IndexKey key;
    char *labels;
    const Series *inputs[];
};

static void free_series(DerivedSeries **series, size_t n) {
    FOREACH(one, series, n) {
        input_detach(&(*one)->output);
        free((*one)->labels);
        free(*one);
    }
    free(series);
}

static const Series *first_attached(const Family *family) {
    const Series *series;

    TAILQ_FOREACH(series, &family->series, link)
        if (series_is_attached(series))
            break;
    return series;
}

static bool same_label(Label a, Label b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.text, b.text, a.length) == 0);
}

/* A label such as a counter's set only tells the events apart: it has one value in each input, and
 * not the same in all. It would keep their series from ever meeting. */
static bool only_tells_inputs_apart(Label label, Family *const *inputs, size_t n) {
    bool differs = false;

    FOREACH(family, inputs, label_kind(label) == LABEL_DEVICE ? n : 0) {
        Label first = *family ? labels_find(first_attached(*family)->labels, label) : label;
        const Series *series;

        differs |= !same_label(first, label);
        for (series = *family ? TAILQ_FIRST(&(*family)->series) : NULL; series;
             series = TAILQ_NEXT(series, link))
            if (series_is_attached(series) &&
                !same_label(labels_find(series->labels, label), first))
                return false;
    }
    return differs;
}

static int add_input(Derived *derived, Index *index, size_t input, const Series *series,
                     const char *dropped) {
    size_t n_inputs = derived->expression.inputs.n;
    AUTO_BUFFER Buffer labels = {0};
    Label label;

    for (const char *rest = series->labels; labels_next(&rest, &label);)
        if (labels_find(dropped, label).length == 0)
            labels_copy(&labels, label);
    if (!buffer_text(&labels))
        return -ENOMEM;

    DerivedSeries *joined = INDEX_FIND(index, labels.data, DerivedSeries, key);
    if (!joined) {
        AUTO_FREE DerivedSeries *fresh =
            calloc(1, sizeof(DerivedSeries) + n_inputs * sizeof(Series *));
        DerivedSeries **slot = fresh ? APPEND(derived->series, derived->n_series) : NULL;

        if (!slot)
            return -ENOMEM;
        joined = *slot = TAKE_PTR(fresh);
        joined->key.text = joined->labels = buffer_take(&labels);
        if (!joined->labels || index_add(index, &joined->key) < 0)
            return -ENOMEM;
    }
    joined->inputs[input] = series;
    return 0;
}

static int join(Derived *derived, Family *const *inputs) {
    size_t n = derived->expression.inputs.n;
    CLEANUP(index_done) Index index = {0};
    AUTO_BUFFER Buffer dropped = {0};
    const Series *series;
    Label label;

    FOREACH(family, inputs, n)
        for (const char *rest = *family ? first_attached(*family)->labels : "";
             labels_next(&rest, &label);)
            if (only_tells_inputs_apart(label, inputs, n))
                labels_copy(&dropped, label);

    int r = buffer_text(&dropped) ? 0 : -ENOMEM;
    for (size_t i = 0; i < n; i++) {
        if (!inputs[i])
            continue;
        derived->clock = inputs[i]->owner;
        TAILQ_FOREACH(series, &inputs[i]->series, link)
            if (r >= 0 && series_is_attached(series))
                r = add_input(derived, &index, i, series, dropped.data);
    }
    return r;
}

int derived_bind(Derived *derived, Family *const *inputs, Store *store, MetricOwner *owner) {
    AUTO_FREE char *name = metric_name(owner->section, derived->item->name, NULL);
    AUTO_FREE char *help = format_text("%s, over the last interval.", derived->item->text);
    Metric metric = {name,           METRIC_GAUGE,     help, .event = derived->item->name,
                     .owner = owner, .transient = true};
    DerivedSeries **old = TAKE_PTR(derived->series);
    size_t n_old = TAKE(derived->n_series, 0);

    int r = name && help ? join(derived, inputs) : -ENOMEM;
    for (size_t i = 0; r >= 0 && i < derived->n_series; i++)
        r = input_attach(&derived->series[i]->output, store, &metric, derived->series[i]->labels);
    free_series(old, n_old);
    return r;
}

/* A counter that waits for its turn has no count for one interval, and that of several in another.
 */
static double value_of(const Series *series, double seconds) {
    if (!series || !series->shown)
        return NAN;
    if (series->family->type != METRIC_COUNTER)
        return (double)series->total.value * series->scale;
    return series->coverage == 0 || !series->timely ? NAN : series->rate * seconds;
}

void derived_evaluate(const Derived *derived) {
    const Strings *names = &derived->expression.inputs;
    double values[EXPRESSION_STEPS_MAX];

    FOREACH(slot, derived->series, derived->n_series) {
        double seconds =
            derived->clock->ticks < 2 ? NAN : (double)derived->clock->interval / SECOND;
        DerivedSeries *series = *slot;
        float coverage = 1;

        for (size_t i = 0; i < names->n; i++) {
            values[i] = streq(names->items[i], SECONDS_INPUT)
                            ? seconds
                            : value_of(series->inputs[i], seconds);
            if (series->inputs[i] && series->inputs[i]->coverage < coverage)
                coverage = series->inputs[i]->coverage;
        }
        input_set_real(&series->output, expression_value(&derived->expression, values));
        if (series->output.series)
            series->output.series->coverage = coverage;
    }
}

void derived_done(Derived *derived) {
    free_series(derived->series, derived->n_series);
    expression_done(&derived->expression);
    *derived = (Derived){0};
}
