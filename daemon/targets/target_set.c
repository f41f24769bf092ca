/* SPDX-License-Identifier: MIT */
#include "targets/target_set.h"

#include "base/log.h"
#include "targets/cgroups.h"
#include "targets/tasks.h"

/* Why a target may be left out. The last stands for any other error too. */
static const struct {
    int error;
    const char *remedy;
} refusals[] = {
    {-E2BIG, "raise max_targets, or narrow the globs"},
    {-EMFILE, "raise the hard descriptor limit (LimitNOFILE=, ulimit -Hn), or count fewer events, "
              "CPUs or targets"},
    {-EDQUOT,
     "there is no room for their series; sum with 'per', or count fewer events or targets"},
    {-ENOMEM, "free memory, or raise the service's memory limit"},
};

void target_scan_run(TargetScan *scan) {
    int r = 0;

    if (scan->kinds & KIND_BIT(WORKLOAD_CGROUP))
        r = find_cgroups(scan);
    else if (scan->kinds != 0)
        r = find_tasks(scan);
    if (r >= 0 && !scan->failure)
        return;

    Failure *failure = r < 0 ? failure_from_errno(r, "scanning") : failure_ref(scan->failure);
    target_scan_clear(scan);
    scan->failure = failure;
}

void target_set_init(TargetSet *set, const char *section_name, Store *store, const TargetOps *ops) {
    *set = (TargetSet){section_name, store, ops, .by_labels.compare = compare_label_keys};
    TAILQ_INIT(&set->targets);
}

static Target *find_target(const TargetSet *set, const Label *labels) {
    return INDEX_FIND(&set->by_labels, labels, Target, key);
}

static int add_workload(TargetSet *set, Target *target, Workload *workload) {
    int r = index_add(&target->by_key, &workload->key);
    if (r < 0)
        return r == -EEXIST ? 0 : r;

    workload->target = target;
    r = set->ops->add_workload ? set->ops->add_workload(set->source, workload) : 0;
    if (r < 0) {
        index_remove(&target->by_key, &workload->key);
        return r;
    }
    LIST_INSERT_HEAD(&target->workloads, workload, link);
    (void)workload_ref(workload);
    return 0;
}

static void remove_workloads(TargetSet *set, Target *target, bool all) {
    LIST_EACH_SAFE(workload, &target->workloads, link) {
        if (workload->stays && !all)
            continue;
        if (set->ops->remove_workload)
            set->ops->remove_workload(set->source, workload);
        assert(!workload->data && !workload->next_data);
        index_remove(&target->by_key, &workload->key);
        LIST_REMOVE(workload, link);
        workload->target = NULL;
        workload_unref(workload);
    }
}

static Target *target_new(TargetSet *set, const Workload *workload) {
    AUTO_FREE Target *target = malloc(sizeof(Target));
    AUTO_FREE Label *labels = labels_copy(workload->labels);

    if (!target || !labels)
        return NULL;
    *target = (Target){.name = labels->value, .key.data = labels};
    if (index_add(&set->by_labels, &target->key) < 0)
        return NULL;
    target->labels = TAKE_PTR(labels);
    TAILQ_INSERT_TAIL(&set->targets, target, link);
    return TAKE_PTR(target);
}

static void target_free(TargetSet *set, Target *target) {
    remove_workloads(set, target, true);
    if (set->ops->remove_target)
        set->ops->remove_target(set->source, target);
    assert(!target->data && !target->next_data);
    index_remove(&set->by_labels, &target->key);
    TAILQ_REMOVE(&set->targets, target, link);
    free(target->labels);
    free(target);
}

/* How many workloads, from this one on, have the same target. */
static size_t n_of_target(const TargetScan *scan, size_t first) {
    size_t n = 1;

    while (first + n < scan->n &&
           labels_compare(scan->items[first]->labels, scan->items[first + n]->labels) == 0)
        n++;
    return n;
}

static bool may_linger(const Target *target, const SectionConfig *section) {
    bool is_thread = labels_find(target->labels, "thread");

    return labels_find(target->labels, "process") && section_names_process(section, target->name) &&
           is_thread == (section->per == PER_THREAD) &&
           (target->empty_since == 0 || now_usec() < target->empty_since + LINGER_TIME);
}

static void mark_running(TargetSet *set, Target *target, Workload *const *found, size_t n) {
    target->runs = target->stays = true;
    set->n_running++;
    FOREACH(scanned, found, n) {
        Workload *known = INDEX_FIND(&target->by_key, (*scanned)->key.text, Workload, key);

        if (known) {
            known->stays = true;
            known->n_threads = (*scanned)->n_threads;
            known->cpu_ticks = (*scanned)->cpu_ticks;
        }
    }
}

void target_set_mark(TargetSet *set, const TargetScan *scan) {
    /* A scan that has failed says nothing of what has gone, unless the section has changed. */
    bool keep_all = scan->failure && scan->config == set->config;

    set->n_running = 0;
    TAILQ_EACH(target, &set->targets, link) {
        target->runs = keep_all && !LIST_EMPTY(&target->workloads);
        target->stays = target->runs || may_linger(target, scan->section);
        LIST_EACH(workload, &target->workloads, link)
            workload->stays = keep_all;
    }
    for (size_t i = 0, n; i < scan->n && set->n_running < scan->section->max_targets; i += n) {
        Target *target = find_target(set, scan->items[i]->labels);

        n = n_of_target(scan, i);
        if (target && !LIST_EMPTY(&target->workloads))
            mark_running(set, target, scan->items + i, n);
    }
}

/* A target that has no workloads yet takes all of them or none, since a part is a wrong number. */
static int add_workloads(TargetSet *set, Target *target, Workload *const *found, size_t n) {
    bool all_or_none = LIST_EMPTY(&target->workloads);
    int result = 0;

    FOREACH(workload, found, n) {
        int r = add_workload(set, target, *workload);
        if (r < 0 && all_or_none) {
            remove_workloads(set, target, true);
            return r;
        }
        result = r < 0 ? r : result;
    }
    return result;
}

static int add_target(TargetSet *set, Workload *const *found, size_t n, Target **ret) {
    if (store_room(set->store) < set->room_wanted)
        return -EDQUOT;
    Target *target = target_new(set, found[0]);
    if (!target)
        return -ENOMEM;

    int r = add_workloads(set, target, found, n);
    if (r >= 0 && set->ops->add_target)
        r = set->ops->add_target(set->source, target);
    if (r < 0)
        target_free(set, target);
    else
        *ret = target;
    if (r == -EDQUOT)
        set->room_wanted = store_room(set->store) + 1;
    return r;
}

/* Takes the workloads of one target. */
static int admit(TargetSet *set, Workload *const *found, size_t n) {
    Target *target = find_target(set, found[0]->labels);

    if (target && target->runs)
        return add_workloads(set, target, found, n);
    if (set->n_running >= set->section->max_targets)
        return -E2BIG;

    int r = target ? add_workloads(set, target, found, n) : add_target(set, found, n, &target);
    if (r >= 0) {
        target->runs = true;
        target->empty_since = 0;
        set->n_running++;
    } else if (target)
        target_free(set, target); /* or its series would linger as if nothing ran */
    return r;
}

/* Targets that linger count towards max_targets too, but give way to those that run. Each goes to
 * the end of the list when it starts to linger, so the oldest is met first. */
static void expire(TargetSet *set) {
    TAILQ_EACH_SAFE(target, &set->targets, link) {
        if (!LIST_EMPTY(&target->workloads) || target->empty_since != 0)
            continue;
        target->empty_since = now_usec();
        TAILQ_REMOVE(&set->targets, target, link);
        TAILQ_INSERT_TAIL(&set->targets, target, link);
    }
    TAILQ_EACH_SAFE(target, &set->targets, link) {
        if (target->empty_since != 0 &&
            (set->by_labels.n > set->section->max_targets || !may_linger(target, set->section)))
            target_free(set, target);
    }
}

static void report_skipped(TargetSet *set, size_t n, const char *example, int error) {
    static const Metric metric = {
        "pmud_targets_skipped", METRIC_GAUGE,
        .help = "Targets that match, but are left out in whole or in part for lack of room."};
    size_t cause = 0;

    /* Without memory for the metric, the next scan tries again. */
    if (!section_has_targets(set->section))
        series_release(&set->skipped_metric);
    else if (!set->skipped_metric &&
             series_acquire(set->store, NULL, &metric, LABELS({"section", set->section_name}),
                            &set->skipped_metric) < 0)
        set->digest = 0;
    series_set(set->skipped_metric, n);
    set->skipped_note[0] = '\0';
    if (n == 0)
        return;

    while (cause < ELEMENTSOF(refusals) - 1 && refusals[cause].error != error)
        cause++;
    (void)snprintf(set->skipped_note, sizeof(set->skipped_note),
                   "Targets left out: %zu, such as '%.300s'. Remedy: %s", n, example,
                   refusals[cause].remedy);
    if (!(set->logged & 1U << cause))
        log_warning("[%s] %s.", set->section_name, set->skipped_note);
    set->logged |= 1U << cause;
}

void target_set_apply(TargetSet *set, const TargetScan *scan) {
    const char *example = NULL;
    size_t n_skipped = 0;
    int refusal = 0;

    assert(!in_job() && !scan->unchanged);
    if (scan->config != set->config) {
        config_set(&set->config, scan->config);
        set->room_wanted = 0;
    }
    set->section = scan->section;
    set->kinds = scan->kinds;
    failure_set(&set->failure, scan->failure);

    TAILQ_EACH_SAFE(target, &set->targets, link) {
        if (target->stays)
            remove_workloads(set, target, false);
        else
            target_free(set, target);
    }
    for (size_t i = 0, n; i < scan->n; i += n) {
        n = n_of_target(scan, i);
        int r = admit(set, scan->items + i, n);
        if (r < 0) {
            n_skipped++;
            example = scan->items[i]->name;
            refusal = r;
        }
    }
    expire(set);
    set->digest = n_skipped == 0 && !scan->failure ? scan->digest : 0;
    report_skipped(set, n_skipped, example, refusal);
    if (set->ops->after_scan)
        set->ops->after_scan(set->source);
}

static void run_scan(Job *job) {
    target_scan_run(CONTAINER_OF(job, TargetScan, job));
}

static void free_scan(Job *job) {
    TargetScan *scan = CONTAINER_OF(job, TargetScan, job);

    target_scan_clear(scan);
    config_unref(scan->config);
    free(scan);
}

static void finish_scan(Job *job) {
    TargetScan *scan = CONTAINER_OF(job, TargetScan, job);

    scan->set->scan = NULL;
    if (scan->unchanged)
        return;
    target_set_mark(scan->set, scan);
    target_set_apply(scan->set, scan);
}

void target_set_start_scan(TargetSet *set, WorkQueue *queue) {
    TargetScan scan = {set->config,
                       set->section,
                       set->kinds,
                       .digest = set->digest,
                       .job = {run_scan, finish_scan, free_scan},
                       .set = set};

    if (set->scan || set->kinds == 0)
        return;
    set->scan = malloc(sizeof(TargetScan));
    if (!set->scan) {
        scan.failure = failure_from_errno(-ENOMEM, "scanning");
        finish_scan(&scan.job);
        target_scan_clear(&scan);
        return;
    }
    *set->scan = scan;
    (void)config_ref(scan.config);
    work_queue_submit(queue, &set->scan->job);
}

void target_set_done(TargetSet *set) {
    CANCEL_JOB(set->scan);
    TAILQ_EACH_SAFE(target, &set->targets, link) {
        target_free(set, target);
    }
    series_release(&set->skipped_metric);
    failure_unref(set->failure);
    config_unref(set->config);
}
