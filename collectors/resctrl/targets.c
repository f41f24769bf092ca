/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/targets.h"

#include <limits.h>
#include <stdio.h>

#include "metrics/naming.h"
#include "sampler/section.h"
#include "targets/cgroups.h"
#include "targets/tasks.h"

/* One target in one cache. */
typedef struct Meter {
    CacheReading sum; /* of the current interval; `valid` where no part lacks a value */
    bool seen;
    Input inputs[N_FEATURES];
    Accumulator tallies[N_FEATURES];
} Meter;

/* What the nodes say of a target in one interval. */
typedef struct Findings {
    bool has_threads;
    bool borrows; /* some of its threads were counted for another */
    bool foreign; /* some are in another tool's group */
    bool spoilt;  /* for that reason or another, its sum is not of its threads */
    usec_t warm_from;
} Findings;

struct MonitoredTarget {
    IndexKey key;
    const char *labels;
    usec_t seen_at;
    Findings findings;
    RmidState state;
    Input states[N_RMID_STATES];
    Input enabled[N_FEATURES], running[N_FEATURES];
    Meter *meters;
    size_t n_meters;
    TAILQ_ENTRY(MonitoredTarget) link;
    char name[];
};

void targets_init(Targets *targets, Source *source) {
    *targets = (Targets){source};
    TAILQ_INIT(&targets->list);
}

static void meter_done(Meter *meter) {
    FOREACH(input, meter->inputs, N_FEATURES)
        input_detach(input);
}

static void target_free(Targets *targets, MonitoredTarget *target) {
    FOREACH(input, target->states, N_RMID_STATES)
        input_forget(input);
    for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++) {
        input_detach(&target->enabled[feature]);
        input_detach(&target->running[feature]);
    }
    FOREACH(meter, target->meters, target->n_meters)
        meter_done(meter);
    index_remove(&targets->by_name, &target->key);
    TAILQ_REMOVE(&targets->list, target, link);
    free(target->meters);
    free(target);
}

static void drop_targets(Targets *targets) {
    for (MonitoredTarget *target = TAILQ_FIRST(&targets->list), *next; target; target = next) {
        next = TAILQ_NEXT(target, link);
        target_free(targets, target);
    }
}

void targets_done(Targets *targets) {
    drop_targets(targets);
    skipped_done(&targets->skipped);
    failure_set(&targets->failure, NULL);
}

static void add_target(Targets *targets, const Workload *workload, usec_t now) {
    MonitoredTarget *target =
        calloc(1, sizeof(MonitoredTarget) + strlen(workload->name) + strlen(workload->labels) + 2);

    if (!target)
        return;
    char *labels = stpcpy(target->name, workload->name) + 1;
    (void)stpcpy(labels, workload->labels);
    target->labels = labels;
    target->key.text = target->name;
    target->seen_at = now;
    if (index_add(&targets->by_name, &target->key) < 0)
        free(target);
    else
        TAILQ_INSERT_TAIL(&targets->list, target, link);
}

/* A command name's totals outlive its processes, unless its place is needed. */
static void expire(Targets *targets, size_t n_newcomers, usec_t now) {
    const SectionConfig *settings = targets->source->section->settings;

    for (MonitoredTarget *target = TAILQ_LAST(&targets->list, TargetList), *older; target;
         target = older) {
        bool lingers = targets->of_processes && now < target->seen_at + LINGER_TIME &&
                       section_names_process(settings, target->name) &&
                       targets->by_name.n + n_newcomers <= settings->max_targets;

        older = TAILQ_PREV(target, TargetList, link);
        if (target->seen_at != now && !lingers)
            target_free(targets, target);
    }
    while (targets->by_name.n > settings->max_targets && TAILQ_LAST(&targets->list, TargetList))
        target_free(targets, TAILQ_LAST(&targets->list, TargetList));
}

void targets_update(Targets *targets, const TargetScan *scan, usec_t now) {
    const Section *section = targets->source->section;
    AUTO_FREE IndexKey *keys = calloc(scan->n + 1, sizeof(IndexKey));
    CLEANUP(index_done) Index refused = {0};
    const char *example = NULL;
    size_t n_newcomers = 0;

    if (!keys)
        return;
    if (TAKE(targets->of_processes, section->settings->processes.n > 0) !=
        (section->settings->processes.n > 0))
        drop_targets(targets);

    FOREACH(workload, scan->items, scan->n) {
        MonitoredTarget *target =
            INDEX_FIND(&targets->by_name, (*workload)->name, MonitoredTarget, key);

        if (target)
            target->seen_at = now;
        n_newcomers += !target;
    }
    expire(targets, n_newcomers, now);

    for (size_t i = 0; i < scan->n; i++) {
        const Workload *workload = scan->items[i];

        if (index_find(&targets->by_name, workload->name))
            continue;
        if (targets->by_name.n < section->settings->max_targets)
            add_target(targets, workload, now);
        else {
            keys[i].text = example = workload->name;
            (void)index_add(&refused, &keys[i]);
        }
    }
    skipped_report(&targets->skipped, section, refused.n, example,
                   "raise max_targets, or narrow the globs");
}

bool targets_contain(const Targets *targets, const char *name, bool process) {
    return targets->of_processes == process && index_find(&targets->by_name, name);
}

/* `own` is false for the nodes below the target's. */
typedef void (*NodeVisitor)(MonitoredTarget *target, const Node *node, bool own);

static void visit_nodes(const Targets *targets, const Tree *tree, NodeVisitor visit) {
    MonitoredTarget *target;
    char path[PATH_MAX];
    const Node *node;

    TAILQ_FOREACH(node, &tree->nodes, link) {
        if (targets->of_processes) {
            if (node->place.process &&
                (target = INDEX_FIND(&targets->by_name, node->place.process, MonitoredTarget, key)))
                visit(target, node, true);
            continue;
        }

        (void)snprintf(path, sizeof(path), "%s", node->place.cgroup);
        bool own = !node->place.process;
        for (bool more = path[0]; more; more = cgroup_ascend(path), own = false)
            if ((target = INDEX_FIND(&targets->by_name, path, MonitoredTarget, key)))
                visit(target, node, own);
    }
}

static Meter *find_meter(MonitoredTarget *target, unsigned cache) {
    FOREACH(meter, target->meters, target->n_meters)
        if (meter->sum.cache == cache)
            return meter;

    Meter *meter = APPEND(target->meters, target->n_meters);
    if (meter)
        meter->sum = (CacheReading){cache, .valid = UINT_MAX};
    return meter;
}

static void add_node(MonitoredTarget *target, const Node *node, bool own) {
    Findings *findings = &target->findings;

    findings->foreign |= node->has_foreign_threads;
    findings->spoilt |= node->has_foreign_threads || node->stray_scans > 0;
    if (own && node->has_threads) {
        findings->has_threads = true;
        findings->borrows |= !node->measuring;
        findings->warm_from = MAX(findings->warm_from, node->warm_from);
    }

    FOREACH(reading, node->fresh.items, node->fresh.n) {
        Meter *meter = find_meter(target, reading->cache);

        findings->borrows |= !meter;
        if (!meter)
            return;
        meter->seen = true;
        meter->sum.present |= reading->present;
        meter->sum.valid &= reading->valid;
        for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++)
            meter->sum.values[feature] += reading->values[feature];
    }
}

/* Without memory, or while its name is taken, the next interval tries again. */
static void attach(Targets *targets, const MonitoredTarget *target, Meter *meter, Feature feature) {
    const Quantity *quantity = &feature_quantities[feature];
    Source *source = targets->source;
    AUTO_FREE char *name = metric_name(source->section->name, quantity->event, quantity->unit);
    AUTO_BUFFER Buffer labels = {0};

    labels_join(&labels, target->labels);
    labels_add_number(&labels, "cache", meter->sum.cache);
    Metric metric = {name, quantity->type,         quantity->help,   quantity->unit,
                     1,    feature_names[feature], &source->metrics, true};
    int r = name ? input_attach(&meter->inputs[feature], &source->section->services->store, &metric,
                                buffer_text(&labels))
                 : -ENOMEM;
    if (r < 0 && !targets->failure)
        targets->failure = explain_ledger_failure(r);
}

/* Only what rotation kept it from seeing is estimated. */
static void count_bytes(Meter *meter, Feature feature, const Findings *findings, bool counted,
                        const Interval *interval) {
    Accumulator *accumulator = &meter->tallies[feature];
    Reading before = accumulator->total, last = accumulator->last;
    uint64_t length = interval->length * 1000;
    bool waits = interval->turn != 0 && findings->borrows && !findings->spoilt && !interval->failed;
    Input *input = &meter->inputs[feature];

    accumulator->least_running = interval->turn * 1000 / 2;
    if (counted)
        accumulator_scaled(accumulator,
                           (Reading){last.value + meter->sum.values[feature], last.enabled + length,
                                     last.running + length},
                           DECREASE_REBASES);
    else
        accumulator_wait(accumulator, length);
    if (!findings->has_threads || !(counted || waits))
        accumulator_write_off(accumulator);

    series_add(input->series,
               (Reading){accumulator->total.value - before.value, length, counted ? length : 0});
    input_hold_back(input, accumulator->unscaled.enabled);
    input_set_state(input, waits || (counted && (meter->sum.valid & FEATURE_BIT(feature)))
                               ? INPUT_MEASURED
                               : INPUT_FAILED);
}

static void show_meter(Targets *targets, const MonitoredTarget *target, Meter *meter,
                       unsigned features, bool counted, const Interval *interval) {
    const Findings *findings = &target->findings;

    for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++) {
        Input *input = &meter->inputs[feature];
        bool measured = counted && findings->has_threads &&
                        (meter->sum.present & meter->sum.valid & FEATURE_BIT(feature));

        if (!(features & FEATURE_BIT(feature)))
            input_detach(input);
        else if (!input->series && measured)
            attach(targets, target, meter, feature);
        if (!input->series)
            continue;

        if (feature != OCCUPANCY)
            count_bytes(meter, feature, findings, counted, interval);
        else if (measured && interval->end >= findings->warm_from + WARM_UP)
            input_set_value(input, meter->sum.values[feature]);
        else
            input_set_state(input, INPUT_FAILED);
        targets->has_values |= input->state == INPUT_MEASURED;
    }
}

static void show_times(const Targets *targets, MonitoredTarget *target, unsigned features,
                       bool counted, usec_t length) {
    const Section *section = targets->source->section;

    for (Feature feature = TOTAL_BYTES; feature < N_FEATURES; feature++) {
        Input *enabled = &target->enabled[feature], *running = &target->running[feature];
        bool wanted = features & FEATURE_BIT(feature);

        if (wanted && !running->series && target->findings.has_threads)
            (void)event_times_attach(enabled, running, &section->events, feature_names[feature],
                                     target->labels, true);
        if (!wanted || !running->series) {
            input_detach(enabled);
            input_detach(running);
        } else if (target->findings.has_threads) {
            input_set_value(enabled, enabled->series->total.value + length * 1000);
            input_set_value(running, running->series->total.value + (counted ? length * 1000 : 0));
        }
    }
}

static void show_target(Targets *targets, MonitoredTarget *target, const Interval *interval) {
    unsigned features = interval->features & section_features(targets->source->section->settings);
    const Findings *findings = &target->findings;
    bool counted = !findings->borrows && !findings->spoilt && !interval->failed;
    size_t kept = 0;

    if (findings->foreign && !targets->failure)
        targets->failure = failure_new(
            REASON_BUSY, 0, "stop that tool, or leave the workload out of this section",
            "some threads of %s are in another tool's monitor group, and pmud leaves them there",
            target->name);

    FOREACH(meter, target->meters, target->n_meters) {
        if (!meter->seen && counted && findings->has_threads) {
            meter_done(meter); /* its cache is offline */
            continue;
        }
        show_meter(targets, target, meter, features, counted, interval);
        meter->sum = (CacheReading){meter->sum.cache, .valid = UINT_MAX};
        meter->seen = false;
        target->meters[kept++] = *meter;
    }
    target->n_meters = kept;
    show_times(targets, target, features, counted, interval->length);
    target->findings = (Findings){0};
}

void targets_account(Targets *targets, const Tree *tree, const Interval *interval) {
    MonitoredTarget *target;

    targets->has_values = false;
    failure_set(&targets->failure, NULL);
    visit_nodes(targets, tree, add_node);
    TAILQ_FOREACH(target, &targets->list, link)
        show_target(targets, target, interval);
}

/* Of several nodes, in several control groups, the worst one speaks for the target. */
static void take_state(MonitoredTarget *target, const Node *node, bool own) {
    if (own && (node->has_threads || target->state == RMID_UNUSED))
        target->state = MAX(target->state, node_state(node));
}

static void show_state(const Targets *targets, MonitoredTarget *target, RmidState state) {
    static const Metric metric = {"pmud_resctrl_rmid_state", METRIC_GAUGE,
                                  "1 for the state that a workload's monitoring ID is in."};
    const Section *section = targets->source->section;
    AUTO_BUFFER Buffer labels = {0};

    if (!target->states[state].series) {
        labels_add(&labels, "section", section->name);
        labels_add(&labels, targets->of_processes ? "process" : "cgroup", target->name);
        labels_add(&labels, "state", rmid_state_name(state));
        (void)input_attach(&target->states[state], &section->services->store, &metric,
                           buffer_text(&labels));
    }
    input_set_value(&target->states[state], state == target->state);
}

void targets_show_states(Targets *targets, const Tree *tree) {
    MonitoredTarget *target;

    TAILQ_FOREACH(target, &targets->list, link)
        target->state = RMID_UNUSED;
    visit_nodes(targets, tree, take_state);
    TAILQ_FOREACH(target, &targets->list, link)
        for (RmidState state = RMID_UNUSED; state < N_RMID_STATES; state++)
            show_state(targets, target, state);
}

void targets_visit_unused(const Targets *targets,
                          void (*visit)(const char *name, bool process, void *userdata),
                          void *userdata) {
    const MonitoredTarget *target;

    TAILQ_FOREACH(target, &targets->list, link)
        if (target->state == RMID_UNUSED)
            visit(target->name, targets->of_processes, userdata);
}
