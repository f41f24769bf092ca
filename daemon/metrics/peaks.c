/* SPDX-License-Identifier: MIT */
#include "metrics/peaks.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "metrics/naming.h"

/* 1, 4, ... 4^20, and +Inf. They are the same everywhere, so that hosts add up. */
#define N_BUCKETS 22
/* The window moves in steps of this share of it. */
#define N_STEPS 60
/* Below this, a count is too much of an estimate. */
#define LEAST_COVERAGE 0.9F

struct Peak {
    Input highest;
    Input buckets[N_BUCKETS], sum, count;
    struct {
        uint64_t step;
        double rate;
    } steps[N_STEPS + 1];
    const MetricOwner *clock;
    double rate; /* of the current interval */
    bool bound, shown;
    TAILQ_ENTRY(Peak) link;
    IndexKey key;
    char text[];
};

struct PeakPart {
    const Series *series;
    Peak *peak;
};

static void peak_free(Peaks *peaks, Peak *peak) {
    input_detach(&peak->highest);
    FOREACH(bucket, peak->buckets, N_BUCKETS)
        input_detach(bucket);
    input_detach(&peak->sum);
    input_detach(&peak->count);
    index_remove(&peaks->index, &peak->key);
    TAILQ_REMOVE(&peaks->list, peak, link);
    free(peak);
}

static int attach_part(Input *input, Store *store, const Metric *metric, HistogramPart part,
                       const char *labels, const char *bound) {
    AUTO_BUFFER Buffer text = {0};

    labels_join(&text, labels);
    if (bound)
        labels_add(&text, "le", bound);
    AUTO_FREE char *marked = buffer_text(&text) ? format_text("%c%s", part, text.data) : NULL;
    return input_attach(input, store, metric, marked);
}

static int attach(Peak *peak, const Family *family, const char *labels, MetricOwner *owner) {
    AUTO_FREE char *gauge = format_text("%s" PEAK_SUFFIX, family->name);
    AUTO_FREE char *histogram = format_text("%s" RATES_SUFFIX, family->name);
    Metric metric = {gauge,
                     METRIC_GAUGE,
                     "The highest rate of one interval within the section's peak_window.",
                     .event = family->event,
                     .owner = owner,
                     .transient = true};

    int r =
        gauge && histogram ? input_attach(&peak->highest, family->store, &metric, labels) : -ENOMEM;
    metric.name = histogram;
    metric.type = METRIC_HISTOGRAM;
    metric.help = "The rates of all intervals.";
    for (unsigned i = 0; r >= 0 && i < N_BUCKETS; i++) {
        char bound[32] = "+Inf";

        if (i < N_BUCKETS - 1)
            (void)snprintf(bound, sizeof(bound), "%ju.0", (uintmax_t)1 << (2 * i));
        r = attach_part(&peak->buckets[i], family->store, &metric, PART_BUCKET, labels, bound);
    }
    if (r >= 0)
        r = attach_part(&peak->sum, family->store, &metric, PART_SUM, labels, NULL);
    return r < 0 ? r : attach_part(&peak->count, family->store, &metric, PART_COUNT, labels, NULL);
}

static int bind_series(Peaks *peaks, const Series *series, MetricOwner *owner) {
    AUTO_BUFFER Buffer labels = {0};
    Label label;

    for (const char *rest = series->labels; labels_next(&rest, &label);)
        if (label_kind(label) != LABEL_PLACE && !startswith(label.text, "pmu="))
            labels_copy(&labels, label);
    AUTO_FREE char *key =
        buffer_text(&labels) ? format_text("%s %s", series->family->name, labels.data) : NULL;
    if (!key)
        return -ENOMEM;

    Peak *peak = INDEX_FIND(&peaks->index, key, Peak, key);
    if (!peak) {
        if (!(peak = calloc(1, sizeof(Peak) + strlen(key) + 1)))
            return -ENOMEM;
        peak->key.text = memcpy(peak->text, key, strlen(key));
        TAILQ_INSERT_TAIL(&peaks->list, peak, link);
        int r = index_add(&peaks->index, &peak->key);
        if (r >= 0)
            r = attach(peak, series->family, labels.data, owner);
        if (r < 0) {
            peak_free(peaks, peak);
            return r;
        }
    }

    PeakPart *part = APPEND(peaks->parts, peaks->n_parts);
    if (!part)
        return -ENOMEM;
    *part = (PeakPart){series, peak};
    peak->bound = true;
    peak->clock = series->family->owner;
    return 0;
}

int peaks_bind(Peaks *peaks, Family *const *families, size_t n_families, MetricOwner *owner,
               usec_t window) {
    const Series *series;
    int r = 0;

    if (peaks->index.n == 0)
        TAILQ_INIT(&peaks->list);
    free(TAKE_PTR(peaks->parts));
    peaks->n_parts = 0;
    FOREACH(family, families, n_families)
        TAILQ_FOREACH(series, &(*family)->series, link)
            if (r >= 0 && series_is_attached(series))
                r = bind_series(peaks, series, owner);
    if (r < 0)
        peaks->n_parts = 0;

    for (Peak *peak = TAILQ_FIRST(&peaks->list), *next; peak; peak = next) {
        next = TAILQ_NEXT(peak, link);
        if (window != peaks->window)
            memset(peak->steps, 0, sizeof(peak->steps));
        if (!TAKE(peak->bound, false) || r < 0)
            peak_free(peaks, peak);
    }
    peaks->window = window;
    return r;
}

static uint64_t step_at(const Peaks *peaks, usec_t time) {
    return time / (peaks->window / N_STEPS) + N_STEPS + 1;
}

static void observe(const Peaks *peaks, Peak *peak, usec_t time) {
    uint64_t step = step_at(peaks, time);
    size_t slot = step % ELEMENTSOF(peak->steps);

    if (TAKE(peak->steps[slot].step, step) != step || peak->rate > peak->steps[slot].rate)
        peak->steps[slot].rate = peak->rate;

    for (unsigned i = 0; i < N_BUCKETS; i++)
        peak->buckets[i].series->total.value +=
            i == N_BUCKETS - 1 || peak->rate <= (double)(UINT64_C(1) << (2 * i));
    peak->count.series->total.value++;
    input_set_real(&peak->sum, peak->sum.series->real + peak->rate);
}

void peaks_tick(Peaks *peaks, const MetricOwner *clock) {
    /* The counters were read at some time within each tick. Where one took longer than the other,
     * the interval may be longer by that much, and is taken to be. */
    double caution = (double)clock->interval / (double)(clock->interval + clock->uncertainty);
    Peak *peak;

    TAILQ_FOREACH(peak, &peaks->list, link)
        peak->rate = 0;
    FOREACH(part, peaks->parts, peaks->n_parts) {
        const Series *series = part->series;

        part->peak->rate +=
            series->coverage < LEAST_COVERAGE || !series->timely ? NAN : series->rate * caution;
    }
    TAILQ_FOREACH(peak, &peaks->list, link)
        if (peak->clock == clock && isfinite(peak->rate))
            observe(peaks, peak, clock->last_tick);
}

void peaks_show(Peaks *peaks, usec_t now) {
    Peak *peak;

    TAILQ_FOREACH(peak, &peaks->list, link)
        peak->shown = peak->count.series->total.value > 0;
    FOREACH(part, peaks->parts, peaks->n_parts)
        part->peak->shown &= part->series->inputs[INPUT_FAILED] == 0;

    TAILQ_FOREACH(peak, &peaks->list, link) {
        InputState state = peak->shown ? INPUT_MEASURED : INPUT_FAILED;
        uint64_t oldest = step_at(peaks, now) - N_STEPS;
        double highest = NAN;

        FOREACH(step, peak->steps, peak->shown ? ELEMENTSOF(peak->steps) : 0)
            if (step->step >= oldest && !(step->rate <= highest))
                highest = step->rate;
        input_set_real(&peak->highest, highest);
        FOREACH(bucket, peak->buckets, N_BUCKETS)
            input_set_state(bucket, state);
        input_set_state(&peak->sum, state);
        input_set_state(&peak->count, state);
    }
}

void peaks_done(Peaks *peaks) {
    (void)peaks_bind(peaks, NULL, 0, NULL, 0);
}
