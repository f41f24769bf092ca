/* SPDX-License-Identifier: MIT */
#include "service/summary.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "metrics/naming.h"
#include "metrics/peaks.h"
#include "targets/cgroups.h"

typedef struct Share {
    IndexKey key;
    char *cgroup; /* as in the label; NULL if there is none */
    double amount;
} Share;

typedef struct Shares {
    Share *items;
    size_t n;
    double coverage; /* the least */
} Shares;

static void shares_done(Shares *shares) {
    FOREACH(share, shares->items, shares->n)
        free(share->cgroup);
    free(shares->items);
}

static int gather(const Family *family, Shares *shares) {
    Series *series;

    TAILQ_FOREACH(series, &family->series, link) {
        SnapshotValue value =
            series_is_attached(series) ? series_value(series) : (SnapshotValue){0};
        Label label = labels_find(series->labels, (Label){"cgroup", strlen("cgroup")});
        if (value.kind == VALUE_ABSENT)
            continue;

        Share *share = APPEND(shares->items, shares->n);
        if (!share ||
            (label.length > 0 && !(share->cgroup = strndup(label.text + strlen("cgroup=\""),
                                                           label.length - strlen("cgroup=\"\"")))))
            return -ENOMEM;
        share->amount = family->type == METRIC_COUNTER ? value.rate
                        : value.kind == VALUE_REAL     ? value.real
                                                       : (double)value.integer;
        if (value.coverage < shares->coverage || isnan(shares->coverage))
            shares->coverage = value.coverage;
    }
    return 0;
}

static bool has_ancestor(const Index *cgroups, const char *cgroup) {
    char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s", cgroup);
    while (cgroup_ascend(path))
        if (index_find(cgroups, path))
            return true;
    return false;
}

/* Rates and sizes add up, but peaks and ratios do not. */
static const char *way_to_combine(const Family *family) {
    if (family->type == METRIC_COUNTER || streq(or_empty(family->unit), "bytes"))
        return "sum";
    return endswith(family->name, PEAK_SUFFIX) ? "highest" : "mean";
}

/* A cgroup includes those below it. NaN if there is no amount. */
static double combine(Shares *shares, const char *way) {
    CLEANUP(index_done) Index cgroups = {0};
    double sum = 0, highest = 0;
    size_t n = 0;

    FOREACH(share, shares->items, shares->n)
        if ((share->key.text = share->cgroup) && index_add(&cgroups, &share->key) == -ENOMEM)
            return NAN;
    FOREACH(share, shares->items, shares->n)
        if (!isnan(share->amount) && !(share->cgroup && has_ancestor(&cgroups, share->cgroup))) {
            sum += share->amount;
            highest = MAX(highest, share->amount);
            n++;
        }
    return n == 0 ? NAN : streq(way, "sum") ? sum : streq(way, "mean") ? sum / (double)n : highest;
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
    CLEANUP(shares_done) Shares shares = {.coverage = NAN};
    bool counter = family->type == METRIC_COUNTER;
    const char *way = way_to_combine(family);

    if (gather(family, &shares) < 0)
        return NULL;
    double amount = combine(&shares, way);
    return json_pack("{s:s+ ss so so sI so so ss so}", "name", family->name,
                     metric_suffix(family->type), "title", family->name + prefix_length, "event",
                     json_text(family->event), "unit", json_text(unit_of(family)), "series",
                     (json_int_t)shares.n, "rate", json_number(counter ? amount : NAN), "level",
                     json_number(counter ? NAN : amount), "combined", way, "coverage",
                     json_number(shares.coverage));
}

void summarize_owner(const MetricOwner *owner, json_t **metrics) {
    AUTO_FREE char *prefix = metric_name(or_empty(owner->section), "", NULL);
    const Family *family;

    TAILQ_FOREACH(family, &owner->families, link)
        if (family->type != METRIC_HISTOGRAM)
            json_append(metrics, prefix ? summarize_family(
                                              family, MIN(strlen(prefix) + 1, strlen(family->name)))
                                        : NULL);
}
