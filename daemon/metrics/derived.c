/* SPDX-License-Identifier: MIT */
#include "metrics/derived.h"

#include <math.h>

#include "metrics/naming.h"

struct DerivedSeries {
    Series *output;
    LIST_ENTRY(DerivedSeries) link;
    Series *inputs[]; /* for each of the expression's; NULL where there is none */
};

static size_t n_inputs(const Derived *derived) {
    return derived->expression.inputs.n;
}

int derived_init(Derived *derived, const Item *item, MetricOwner *owner) {
    derived->owner = owner;
    derived->name = metric_name(owner->section, item->name, NULL);
    derived->help = format_text("%s, over the last interval.", item->text);
    derived->event = strdup(item->name);
    derived->metric = (Metric){derived->name, METRIC_GAUGE, derived->help, .event = derived->event};
    if (!derived->name || !derived->help || !derived->event ||
        expression_parse(item->text, &derived->expression, &(Error){0}) < 0)
        return -ENOMEM;
    derived->inputs = calloc(n_inputs(derived), sizeof(Input *));
    return derived->inputs ? 0 : -ENOMEM;
}

static void derived_series_free(DerivedSeries *series) {
    LIST_REMOVE(series, link);
    series->output->analysis = NULL;
    series_release(&series->output);
    free(series);
}

void derived_clear(Derived *derived) {
    LIST_EACH_SAFE(series, &derived->series, link) {
        derived_series_free(series);
    }
}

void derived_done(Derived *derived) {
    derived_clear(derived);
    expression_done(&derived->expression);
    free(derived->inputs);
    free(derived->name);
    free(derived->help);
    free(derived->event);
}

/* A label such as a counter's set only tells the events apart: it has one value in each input, and
 * not the same in all. It would keep their series from ever meeting. */
static bool only_tells_inputs_apart(const Derived *derived, const Label *label) {
    bool differs = false;

    if (label->role != LABEL_DEVICE)
        return false;
    FOREACH(input, derived->inputs, n_inputs(derived)) {
        if (!*input || !(*input)->first_labels)
            continue;
        if (strings_contain(&(*input)->varying, label->name))
            return false;
        differs |= !streq(or_empty(labels_find((*input)->first_labels, label->name)), label->value);
    }
    return differs;
}

/* Also puts together the labels that it has, or would have. */
static DerivedSeries *find_for(const Derived *derived, const Series *input, LabelBuilder *labels) {
    LABELS_FOREACH(label, series_labels(input))
        if (!only_tells_inputs_apart(derived, label))
            labels_add(labels, label->role, label->name, label->value);

    const Series *output = series_find(input->family->store, derived->name, labels->items);
    return output && output->family->owner == derived->owner && output->type == METRIC_GAUGE
               ? output->analysis
               : NULL;
}

int derived_add_series(Derived *derived, Series *input) {
    LabelBuilder labels = {0};
    DerivedSeries *series = find_for(derived, input, &labels);

    if (!series) {
        AUTO_FREE DerivedSeries *fresh =
            calloc(1, sizeof(DerivedSeries) + n_inputs(derived) * sizeof(Series *));

        int r = fresh ? series_acquire(input->family->store, derived->owner, &derived->metric,
                                       labels.items, &fresh->output)
                      : -ENOMEM;
        if (r < 0)
            return r;
        series = TAKE_PTR(fresh);
        series->output->analysis = series;
        LIST_INSERT_HEAD(&derived->series, series, link);
    }
    for (size_t i = 0; i < n_inputs(derived); i++)
        if (derived->inputs[i] && derived->inputs[i]->family == input->family)
            series->inputs[i] = input;
    return 0;
}

void derived_remove_series(Derived *derived, const Series *input) {
    DerivedSeries *series = find_for(derived, input, &(LabelBuilder){0});
    bool is_empty = true;

    if (!series)
        return;
    FOREACH(slot, series->inputs, n_inputs(derived)) {
        if (*slot == input)
            *slot = NULL;
        is_empty &= !*slot;
    }
    series_show(series->output, false);
    if (is_empty)
        derived_series_free(series);
}

/* A counter that waits for its time slice has no count for one interval, and that of several in
 * another. */
static double value_of(Series *series, double seconds) {
    if (!series || !series_is_shown(series))
        return NAN;
    if (series->type != METRIC_COUNTER)
        return series_value(series);
    return series->coverage == 0 || !series->timely ? NAN : series->rate * seconds;
}

/* NaN until the source of its inputs has ended a whole interval. */
static double interval_seconds(const Derived *derived) {
    const MetricOwner *source = NULL;

    FOREACH(input, derived->inputs, n_inputs(derived))
        if (*input && (*input)->family)
            source = (*input)->family->owner;
    return source && source->ticks >= 2 ? (double)source->interval / SECOND : NAN;
}

void derived_evaluate(const Derived *derived) {
    double seconds = interval_seconds(derived), values[EXPRESSION_STEPS_MAX];

    LIST_EACH(series, &derived->series, link) {
        float coverage = 1;

        for (size_t i = 0; i < n_inputs(derived); i++) {
            values[i] = derived->inputs[i] ? value_of(series->inputs[i], seconds) : seconds;
            if (series->inputs[i] && series->inputs[i]->coverage < coverage)
                coverage = series->inputs[i]->coverage;
        }
        series_set_real(series->output, expression_value(&derived->expression, values));
        series->output->coverage = coverage;
    }
}

void derived_hide_failed(const Derived *derived) {
    LIST_EACH(series, &derived->series, link)
        FOREACH(input, series->inputs, n_inputs(derived))
            if (*input && !series_is_shown(*input))
                series_show(series->output, false);
}
