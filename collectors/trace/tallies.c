/* SPDX-License-Identifier: MIT */
#include "collectors/trace/tallies.h"

struct Tally {
    Sheet *sheet;
    Series *series;
    bool is_key;             /* it counts towards max_keys */
    Accumulator accumulator; /* this and the part are a counter's */
    Part part;
    IndexKey key;
    LIST_ENTRY(Tally) link;
};

static bool is_histogram(const Tallies *tallies) {
    return tallies->metric.type == METRIC_HISTOGRAM;
}

static char *describe(const Definition *definition) {
    static const char *const nouns[N_MEASURES] = {"Hits of", "Sum of", "Distribution of",
                                                  "Latency of"};

    return definition->help ? strdup(definition->help)
                            : format_text("%s %s.", nouns[definition->measure], definition->text);
}

int tallies_init(Tallies *tallies, Source *source, const Definition *definition) {
    bool is_latency = definition->measure == MEASURE_LATENCY;

    *tallies = (Tallies){source,
                         .name = definition_metric_name(definition, source->user.name),
                         .event = strdup(definition->name),
                         .help = describe(definition),
                         .n_labels = definition->n_by,
                         .by_labels.compare = compare_label_keys,
                         .generation = 1};
    tallies->metric = (Metric){
        tallies->name,         METRIC_COUNTER, tallies->help,    is_latency ? "seconds" : NULL,
        is_latency ? 1e-9 : 1, tallies->event, .transient = true};
    if (definition->measure >= MEASURE_HISTOGRAM) {
        tallies->metric.type = METRIC_HISTOGRAM;
        tallies->metric.buckets = is_latency ? SECONDS_BUCKETS : SIZE_BUCKETS;
    }
    if (!is_latency && endswith(or_empty(tallies->name), "_bytes"))
        tallies->metric.unit = "bytes";
    tallies->is_sum = definition->measure == MEASURE_SUM;
    for (size_t i = 0; i < definition->n_by; i++)
        memcpy(tallies->labels[i], definition->by[i].label, sizeof(tallies->labels[i]));
    return tallies->name && tallies->event && tallies->help ? 0 : -ENOMEM;
}

static void show(const Tallies *tallies, Tally *tally) {
    if (is_histogram(tallies))
        series_show(tally->series, tallies->are_shown);
    else if (!tallies->are_shown)
        accumulator_add(&tally->accumulator, &(Sample){SAMPLE_MISSED, .failed = true});
    else /* What has not happened yet has been measured too. */
        accumulator_add(&tally->accumulator, &(Sample){SAMPLE_READING});
}

void tallies_show(Tallies *tallies, bool shown) {
    if (tallies->are_shown == shown)
        return;
    tallies->are_shown = shown;
    LIST_EACH(sheet, &tallies->sheets, link)
        LIST_EACH(tally, &sheet->tallies, link)
            show(tallies, tally);
}

static int add_tally(Tallies *tallies, Sheet *sheet, const Label *labels, bool is_key,
                     Tally **ret) {
    Source *source = tallies->source;
    AUTO_FREE Tally *tally = calloc(1, sizeof(Tally));

    int r = tally ? series_acquire(&source->services->store, &source->metrics, &tallies->metric,
                                   labels, &tally->series)
                  : -ENOMEM;
    if (r < 0)
        return r;
    series_backdate(tally->series);
    tally->sheet = sheet;
    tally->key.data = series_labels(tally->series);
    if (index_add(&tallies->by_labels, &tally->key) < 0) {
        series_release(&tally->series);
        return -ENOMEM;
    }
    if (!is_histogram(tallies)) {
        tally->part.series = tally->series;
        part_connect(&tally->part, &tally->accumulator);
    }
    tallies->n_keys += tally->is_key = is_key;
    LIST_INSERT_HEAD(&sheet->tallies, tally, link);
    show(tallies, tally);
    *ret = TAKE_PTR(tally);
    return 0;
}

static int find_tally(Tallies *tallies, Sheet *sheet, char *const *values, Tally **ret) {
    const TraceSettings *settings = tallies->source->settings->own;
    LabelBuilder labels = {0};

    labels_add_all(&labels, sheet->target ? sheet->target->labels : NULL);
    for (size_t i = 0; i < tallies->n_labels; i++)
        labels_add(&labels, LABEL_KEY, tallies->labels[i], values ? values[i] : "other");
    if ((*ret = INDEX_FIND(&tallies->by_labels, labels.items, Tally, key)))
        return 0;
    return values && tallies->n_keys >= settings->max_keys
               ? -E2BIG
               : add_tally(tallies, sheet, labels.items, values != NULL, ret);
}

int tallies_find(Tallies *tallies, Sheet *sheet, char *const *values, Tally **ret) {
    int r = find_tally(tallies, sheet, values, ret);

    if (!values || (r != -E2BIG && r != -EDQUOT))
        return r;
    r = find_tally(tallies, sheet, NULL, ret);
    return r < 0 ? r : 1;
}

uint64_t tally_add(const Tallies *tallies, Tally *tally, const Observations *observations) {
    uint64_t sum = observations->sum, lost = 0;

    if (tally->sheet->target)
        target_set_touch(tallies->source->targets, tally->sheet->target);
    if (!is_histogram(tallies)) {
        accumulator_add(&tally->accumulator,
                        &(Sample){SAMPLE_INCREMENT, {tallies->is_sum ? sum : observations->count}});
        return 0;
    }
    /* The program keeps one sum for all bins. */
    for (unsigned bin = 0; bin < HISTOGRAM_BINS; bin++) {
        uint64_t count = observations->bins[bin];

        if (count > 0 && histogram_add(tally->series, bin, count, sum) < 0)
            lost += count;
        else if (count > 0)
            sum = 0;
    }
    return lost;
}

Sheet *tallies_find_sheet(const Tallies *tallies, const char *name) {
    return INDEX_FIND(&tallies->by_name, name, Sheet, key);
}

static void tally_free(Tallies *tallies, Tally *tally) {
    tallies->n_keys -= tally->is_key;
    index_remove(&tallies->by_labels, &tally->key);
    LIST_REMOVE(tally, link);
    part_disconnect(&tally->part);
    series_release(&tally->series);
    free(tally);
}

/* The store takes a metric's help from whoever acquires one of its series. Without memory for it,
 * the old one stays. */
static void renew_help(Tallies *tallies, const Definition *definition) {
    Source *source = tallies->source;
    char *help = describe(definition);
    Series *series = NULL;

    if (!help)
        return;
    free(tallies->help);
    tallies->metric.help = tallies->help = help;
    LIST_EACH(sheet, &tallies->sheets, link)
        if (!series && !LIST_EMPTY(&sheet->tallies))
            (void)series_acquire(&source->services->store, &source->metrics, &tallies->metric,
                                 series_labels(LIST_FIRST(&sheet->tallies)->series), &series);
    series_release(&series);
}

void tallies_reconfigure(Tallies *tallies, const Definition *definition) {
    const TraceSettings *settings = tallies->source->settings->own;

    renew_help(tallies, definition);
    tallies->generation++;
    if (tallies->n_keys <= settings->max_keys)
        return;
    LIST_EACH(sheet, &tallies->sheets, link)
        LIST_EACH_SAFE(tally, &sheet->tallies, link)
            if (tally->is_key)
                tally_free(tallies, tally);
}

static void sheet_free(Tallies *tallies, Sheet *sheet) {
    LIST_EACH_SAFE(tally, &sheet->tallies, link)
        tally_free(tallies, tally);
    index_remove(&tallies->by_name, &sheet->key);
    LIST_REMOVE(sheet, link);
    free(sheet);
    tallies->generation++;
}

int tallies_open_sheet(Tallies *tallies, Target *target) {
    const char *name = target ? target->name : "";

    if (tallies_find_sheet(tallies, name))
        return 0;
    Sheet *sheet = malloc(sizeof(Sheet));
    if (!sheet)
        return -ENOMEM;
    *sheet = (Sheet){target, .key.text = name};
    if (index_add(&tallies->by_name, &sheet->key) < 0) {
        free(sheet);
        return -ENOMEM;
    }
    LIST_INSERT_HEAD(&tallies->sheets, sheet, link);

    int r = tallies->n_labels > 0 ? 0 : find_tally(tallies, sheet, NULL, &(Tally *){NULL});
    if (r < 0)
        sheet_free(tallies, sheet);
    return r;
}

void tallies_close_sheet(Tallies *tallies, const Target *target) {
    Sheet *sheet = tallies_find_sheet(tallies, target->name);

    if (sheet && sheet->target == target)
        sheet_free(tallies, sheet);
}

void tallies_done(Tallies *tallies) {
    LIST_EACH_SAFE(sheet, &tallies->sheets, link)
        sheet_free(tallies, sheet);
    free(tallies->name);
    free(tallies->event);
    free(tallies->help);
}
