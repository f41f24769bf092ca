/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/monitor.h"

#include "targets/cgroups.h"

typedef struct MonitoredTarget {
    IndexKey key;
    const Target *target;
    RmidState state;
    bool has_had_threads;
    /* For each cache that it has been seen in, the sum of the current interval. `valid` has the
     * features in which each node has a value or is unavailable, and `unavailable` those in which
     * all are. */
    CacheReadings sums;

    /* What the nodes say of the current interval. */
    bool has_threads;
    bool borrows; /* some of its threads were counted for another */
    bool foreign; /* some are in another tool's group */
    bool spoilt;  /* for that reason or another, its sum is not of its threads */
    usec_t warm_from;
} MonitoredTarget;

int monitor_init(Source *source) {
    Monitor *monitor = (Monitor *)source;
    Store *store = &source->services->store;

    for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++) {
        monitor->metrics[feature] = feature_metrics[feature];
        monitor->metrics[feature].event = feature_names[feature];
    }
    sample_table_init(&monitor->values, store, &source->metrics);
    sample_table_init(&monitor->times, store, NULL);
    sample_table_init(&monitor->states, store, NULL);
    source->settled = true;
    return 0;
}

void monitor_clear(Monitor *monitor) {
    sample_table_done(&monitor->values);
    sample_table_done(&monitor->times);
    sample_table_done(&monitor->states);
    event_reports_close(&monitor->reports);
    failure_set(&monitor->failure, NULL);
}

int monitor_add_target(void *source, Target *target) {
    AUTO_FREE MonitoredTarget *monitored = malloc(sizeof(MonitoredTarget));

    if (!monitored)
        return -ENOMEM;
    *monitored = (MonitoredTarget){.key.text = target->name, .target = target};
    int r = index_add(&((Monitor *)source)->by_name, &monitored->key);
    if (r >= 0)
        target->data = TAKE_PTR(monitored);
    return r;
}

void monitor_remove_target(void *source, Target *target) {
    AUTO_FREE MonitoredTarget *monitored = TAKE_PTR(target->data);

    if (!monitored)
        return;
    index_remove(&((Monitor *)source)->by_name, &monitored->key);
    cache_readings_done(&monitored->sums);
}

static bool counts_processes(const Monitor *monitor) {
    return monitor->source.settings->processes.n > 0;
}

bool monitor_has_target(const Monitor *monitor, const char *name, bool process) {
    return counts_processes(monitor) == process && index_find(&monitor->by_name, name);
}

/* `own` is false for the nodes below the target's. */
typedef void (*NodeVisitor)(MonitoredTarget *target, const Node *node, bool own);

static void visit_node(const Monitor *monitor, const char *name, const Node *node, bool own,
                       NodeVisitor visit) {
    MonitoredTarget *target =
        name ? INDEX_FIND(&monitor->by_name, name, MonitoredTarget, key) : NULL;

    if (target)
        visit(target, node, own);
}

static void visit_nodes(const Monitor *monitor, const Tree *tree, NodeVisitor visit) {
    char path[PATH_MAX];

    TAILQ_EACH(node, &tree->nodes, link) {
        if (counts_processes(monitor)) {
            visit_node(monitor, node->place.process, node, true, visit);
            continue;
        }
        (void)snprintf(path, sizeof(path), "%s", node->place.cgroup);
        visit_node(monitor, path, node, !node->place.process, visit);
        while (cgroup_ascend(path))
            visit_node(monitor, path, node, false, visit);
    }
}

static CacheReading *sum_for(MonitoredTarget *target, unsigned cache) {
    FOREACH(sum, target->sums.items, target->sums.n)
        if (sum->cache == cache)
            return sum;

    CacheReading *sum = APPEND(target->sums.items, target->sums.n);
    if (sum)
        *sum = (CacheReading){cache, .valid = UINT_MAX, .unavailable = UINT_MAX};
    return sum;
}

static void add_node(MonitoredTarget *target, const Node *node, bool own) {
    target->foreign |= node->has_foreign_threads;
    target->spoilt |= node->has_foreign_threads || node->stray_scans > 0;
    if (own && node->has_threads) {
        target->has_threads = target->has_had_threads = true;
        target->borrows |= !node->measuring;
        target->warm_from = MAX(target->warm_from, node->warm_from);
    }
    FOREACH(reading, node->fresh.items, node->fresh.n) {
        CacheReading *sum = sum_for(target, reading->cache);

        target->spoilt |= !sum;
        if (!sum)
            return;
        sum->n_added++;
        sum->present |= reading->present;
        sum->valid &= reading->valid | reading->unavailable;
        sum->unavailable &= reading->unavailable;
        sum->unassigned |= reading->unassigned;
        for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++)
            sum->values[feature] += reading->values[feature];
    }
}

static bool is_counted(const MonitoredTarget *target, const Interval *interval) {
    return !target->borrows && !target->spoilt && !interval->failed;
}

static Sample sample_of(const MonitoredTarget *target, const CacheReading *sum, Feature feature,
                        const Interval *interval) {
    bool counted = is_counted(target, interval);
    unsigned unavailable = sum->n_added > 0 ? sum->unavailable : 0;
    bool valid = counted && (sum->valid & ~unavailable & FEATURE_BIT(feature));
    uint64_t length = interval->length * 1000;

    if (feature == OCCUPANCY) {
        valid &= target->has_threads && interval->end >= target->warm_from + WARM_UP;
        return (Sample){valid ? SAMPLE_READING : SAMPLE_MISSED, {sum->values[feature]}, !valid};
    }

    /* Only what rotation kept it from seeing is estimated. */
    bool waits =
        interval->time_slice != 0 && target->borrows && !target->spoilt && !interval->failed;
    return (Sample){.kind = target->has_threads && (counted || waits) ? SAMPLE_INCREMENT
                                                                      : SAMPLE_UNCOUNTED,
                    .reading = {counted ? sum->values[feature] : 0, length, counted ? length : 0},
                    .failed = !valid && !waits,
                    .time_slice = interval->time_slice};
}

static void sample_caches(Monitor *monitor, MonitoredTarget *target, const Interval *interval,
                          SampleList *samples) {
    size_t kept = 0;

    FOREACH(sum, target->sums.items, target->sums.n) {
        bool is_offline = sum->n_added == 0 && is_counted(target, interval) && target->has_threads;
        LabelBuilder labels = {0};

        if (is_offline)
            continue;
        monitor->unassigned |= sum->unassigned & interval->features;
        labels_add_all(&labels, target->target->labels);
        labels_add_number(&labels, LABEL_PLACE, "cache", sum->cache);
        for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++) {
            Sample sample = sample_of(target, sum, feature, interval);

            if (!(sum->present & interval->features & FEATURE_BIT(feature)))
                continue;
            sample_list_add(samples, &monitor->metrics[feature], labels.items, sample);
            monitor->has_values |= !sample.failed && target->has_had_threads;
        }
        target->sums.items[kept++] =
            (CacheReading){sum->cache, sum->present, .valid = UINT_MAX, .unavailable = UINT_MAX};
    }
    target->sums.n = kept;
}

static void sample_times(const Monitor *monitor, const MonitoredTarget *target,
                         const Interval *interval, SampleList *samples) {
    uint64_t length = interval->length * 1000, enabled = target->has_threads ? length : 0;
    const uint64_t times[] = {enabled, is_counted(target, interval) ? enabled : 0};

    for (Feature feature = TOTAL_BYTES; feature < N_FEATURES; feature++) {
        LabelBuilder labels = {0};

        if (!target->has_had_threads || !(interval->features & FEATURE_BIT(feature)))
            continue;
        labels_add(&labels, LABEL_KEY, "section", monitor->source.user.name);
        labels_add(&labels, LABEL_KEY, "event", feature_names[feature]);
        labels_add_all(&labels, target->target->labels);
        for (size_t i = 0; i < ELEMENTSOF(times); i++)
            sample_list_add(samples, &event_time_metrics[i], labels.items,
                            (Sample){SAMPLE_INCREMENT, {times[i], length, length}});
    }
}

void monitor_sample(Monitor *monitor, const Tree *tree, const Interval *machine_wide) {
    CLEANUP(sample_list_done) SampleList values = {0}, times = {0};
    Interval interval = *machine_wide;

    interval.features &= section_features(monitor->source.settings);
    interval.failed |= monitor->source.targets->failure != NULL;
    monitor->has_values = false;
    monitor->unassigned = 0;
    failure_set(&monitor->failure, monitor->source.targets->failure);
    visit_nodes(monitor, tree, add_node);

    TAILQ_EACH(listed, &monitor->source.targets->targets, link) {
        MonitoredTarget *target = listed->data;

        if (target->foreign && !monitor->failure)
            monitor->failure = failure_new(
                REASON_BUSY, 0, "stop that tool, or leave the workload out of this section",
                "some threads of %s are in another tool's monitor group, and pmud leaves them "
                "there",
                listed->name);
        sample_caches(monitor, target, &interval, &values);
        sample_times(monitor, target, &interval, &times);
        target->has_threads = target->borrows = target->foreign = target->spoilt = false;
        target->warm_from = 0;
    }
    int stored_values = sample_table_update(&monitor->values, &values);
    int stored_times = sample_table_update(&monitor->times, &times);
    monitor->error = stored_values < 0 ? stored_values : stored_times;
}

/* Of several nodes, in several control groups, the worst one speaks for the target. */
static void take_state(MonitoredTarget *target, const Node *node, bool own) {
    if (own && node->has_threads)
        target->state = MAX(target->state, node_state(node));
}

/* A node that the threads have left speaks only for a target that has none elsewhere. */
static void take_state_if_unused(MonitoredTarget *target, const Node *node, bool own) {
    if (own && target->state == RMID_UNUSED)
        target->state = node_state(node);
}

RmidState monitored_target_state(const Target *target) {
    return ((const MonitoredTarget *)target->data)->state;
}

void monitor_show_states(Monitor *monitor, const Tree *tree) {
    static const Metric metric = {"pmud_resctrl_rmid_state", METRIC_GAUGE,
                                  .help = "1 for the state that a workload's monitoring ID is in."};
    CLEANUP(sample_list_done) SampleList samples = {0};

    TAILQ_EACH(target, &monitor->source.targets->targets, link)
        ((MonitoredTarget *)target->data)->state = RMID_UNUSED;
    visit_nodes(monitor, tree, take_state);
    visit_nodes(monitor, tree, take_state_if_unused);
    TAILQ_EACH(target, &monitor->source.targets->targets, link)
        for (RmidState state = RMID_UNUSED; state < N_RMID_STATES; state++)
            sample_list_add(&samples, &metric,
                            LABELS({"section", monitor->source.user.name}, target->labels[0],
                                   {"state", rmid_state_names[state]}),
                            (Sample){.reading.value = state == monitored_target_state(target)});

    int r = sample_table_update(&monitor->states, &samples);
    if (monitor->error == 0)
        monitor->error = r;
}
