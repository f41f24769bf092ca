/* SPDX-License-Identifier: MIT */
#include "service/documents.h"

#include <math.h>

#include "metrics/naming.h"
#include "metrics/peaks.h"
#include "targets/cgroups.h"

/* That of a histogram is of its observations. */
static bool has_rate(const Family *family) {
    return family->type == METRIC_COUNTER || family->buckets.native;
}

/* Rates and sizes add up, but peaks and ratios do not. */
static const char *way_to_combine(const Family *family) {
    if (has_rate(family) || streq(or_empty(family->unit), "bytes"))
        return "sum";
    return endswith(family->name, PEAK_SUFFIX) ? "highest" : "mean";
}

/* NaN for a counter without a rate. */
static double amount_of(const Series *series, SnapshotValue value) {
    return has_rate(series->family) ? value.rate : value_as_real(value);
}

/* Fills an index with the cgroups that are shown. `keys` has room for one of each series. */
static int list_cgroups(const Family *family, IndexKey *keys, Index *cgroups) {
    TAILQ_EACH(series, &family->served, link) {
        keys->text = labels_find(series_labels(series), "cgroup");
        if (keys->text && series_is_shown(series) && index_add(cgroups, keys++) == -ENOMEM)
            return -ENOMEM;
    }
    return 0;
}

/* A cgroup's value includes those of the cgroups below it. */
static bool is_included_in_another(const Series *series, const Index *cgroups) {
    char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s",
                   or_empty(labels_find(series_labels(series), "cgroup")));
    while (cgroup_ascend(path))
        if (index_find(cgroups, path))
            return true;
    return false;
}

static json_t *json_number(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

/* A peak has no unit of its own, since its name does not end in one. */
static const char *unit_of(const Family *family) {
    if (endswith(family->name, "_bytes" PEAK_SUFFIX))
        return "bytes";
    return endswith(family->name, "_seconds" PEAK_SUFFIX) ? "seconds" : family->unit;
}

static json_t *summarize_family(const Family *family, size_t prefix_length) {
    AUTO_FREE IndexKey *keys = calloc(family->n_served, sizeof(IndexKey));
    CLEANUP(index_done) Index cgroups = {0};
    bool counter = has_rate(family);
    const char *way = way_to_combine(family);
    double sum = 0, highest = 0, least_coverage = NAN;
    size_t n_shown = 0, n_added = 0;

    if (!keys || list_cgroups(family, keys, &cgroups) < 0)
        return NULL;
    TAILQ_EACH(series, &family->served, link) {
        SnapshotValue values[N_NATIVE_VALUES];

        series_read(series, values);
        SnapshotValue value = values[0];
        if (value.kind == VALUE_ABSENT)
            continue;
        n_shown++;
        if (value.coverage < least_coverage || isnan(least_coverage))
            least_coverage = value.coverage;
        if (isnan(amount_of(series, value)) || is_included_in_another(series, &cgroups))
            continue;
        sum += amount_of(series, value);
        highest = MAX(highest, amount_of(series, value));
        n_added++;
    }

    double amount = streq(way, "sum") ? sum : streq(way, "mean") ? sum / (double)n_added : highest;
    if (n_added == 0)
        amount = NAN;
    return json_pack("{s:s+ ss so so sI so so ss so}", "name", family->name,
                     family->has_namesake ? "" : metric_suffix(family->type), "title",
                     family->name + prefix_length, "event", json_text(family->event), "unit",
                     json_text(unit_of(family)), "series", (json_int_t)n_shown, "rate",
                     json_number(counter ? amount : NAN), "level",
                     json_number(counter ? NAN : amount), "combined", way, "coverage",
                     json_number(least_coverage));
}

/* Percentiles cannot be combined, but that of all observations is no higher than the highest. */
static double highest_p99(const Family *family) {
    double highest = NAN;

    TAILQ_EACH(series, &family->served, link) {
        SnapshotValue values[N_NATIVE_VALUES];
        const SnapshotValue *p99 = &values[NATIVE_QUANTILES + N_QUANTILES - 1];

        series_read(series, values);
        if (p99->kind != VALUE_ABSENT && (isnan(highest) || p99->real > highest))
            highest = p99->real;
    }
    return highest;
}

static json_t *summarize(const Family *family, size_t prefix_length) {
    json_auto_t *summary = summarize_family(family, prefix_length);

    if (family->buckets.native &&
        json_object_set_new(summary, "p99", json_number(highest_p99(family))) < 0)
        return NULL;
    return TAKE_PTR(summary);
}

void summarize_owner(const MetricOwner *owner, json_t **metrics) {
    AUTO_FREE char *prefix = metric_name(or_empty(owner->section), "", NULL);

    TAILQ_EACH(family, &owner->families, link)
        if (!family->is_internal && (family->type != METRIC_HISTOGRAM || family->buckets.native))
            json_append(metrics,
                        prefix ? summarize(family, MIN(strlen(prefix) + 1, strlen(family->name)))
                               : NULL);
}
