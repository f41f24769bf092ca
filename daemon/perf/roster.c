/* SPDX-License-Identifier: MIT */
#include "perf/roster.h"

#include "targets/tasks.h"

struct Target {
    IndexKey key;
    const char *name;
    bool of_processes;
    size_t n_instances;
    uint64_t pass;
    usec_t empty_since; /* 0 unless it lingers */
    Keepsakes kept;
    TAILQ_ENTRY(Target) link;
    char labels[];
};

/* What one pass leaves out. */
typedef struct Refusals {
    Index targets;
    IndexKey *keys;
    const char *example, *remedy;
} Refusals;

void roster_init(Roster *roster, Source *source) {
    *roster = (Roster){source};
    TAILQ_INIT(&roster->instances);
    TAILQ_INIT(&roster->lingering);
}

static void stop_lingering(Roster *roster, Target *target) {
    if (TAKE(target->empty_since, 0))
        TAILQ_REMOVE(&roster->lingering, target, link);
}

static void target_free(Roster *roster, Target *target) {
    stop_lingering(roster, target);
    index_remove(&roster->targets, &target->key);
    keepsakes_filter(&target->kept, NULL);
    free(target);
}

static Target *ensure_target(Roster *roster, const Workload *workload) {
    Target *target = INDEX_FIND(&roster->targets, workload->labels, Target, key);

    if (target || !(target = calloc(1, sizeof(Target) + strlen(workload->labels) +
                                           strlen(workload->name) + 2)))
        return target;
    char *name = stpcpy(target->labels, workload->labels) + 1;
    target->name = memcpy(name, workload->name, strlen(workload->name));
    target->key.text = target->labels;
    target->of_processes = workload->pid != 0;
    if (index_add(&roster->targets, &target->key) < 0)
        free(TAKE_PTR(target));
    return target;
}

static void leave_target(Roster *roster, Target *target, usec_t now) {
    if (--target->n_instances > 0)
        return;
    if (!target->of_processes || target->kept.n == 0) {
        target_free(roster, target);
        return;
    }
    target->empty_since = now;
    TAILQ_INSERT_TAIL(&roster->lingering, target, link);
}

static void instance_free(Roster *roster, Instance *instance, usec_t now) {
    TAILQ_REMOVE(&roster->instances, instance, link);
    index_remove(&roster->by_key, &instance->key);
    binding_free(instance->next);
    binding_free(instance->binding);
    leave_target(roster, instance->target, now);
    free(instance);
}

/* A process that changes its name is another instance, since it feeds another target. */
static Instance *instance_new(const Workload *workload) {
    Instance *instance =
        calloc(1, sizeof(Instance) + strlen(workload->key) + strlen(workload->labels) + 1);

    if (instance) {
        (void)stpcpy(stpcpy(instance->text, workload->key), workload->labels);
        instance->key.text = instance->text;
    }
    return instance;
}

static bool is_chosen(const Roster *roster, const Workload *workload) {
    const Target *target = INDEX_FIND(&roster->targets, workload->labels, Target, key);

    return workload->kind == WORKLOAD_MACHINE || (target && target->pass == roster->pass);
}

static bool has_room(const Roster *roster, const Workload *workload) {
    return roster->n_chosen < roster->source->section->settings->max_targets ||
           is_chosen(roster, workload);
}

static void choose(Roster *roster, Instance *instance) {
    instance->pass = roster->pass;
    if (TAKE(instance->target->pass, roster->pass) != roster->pass && instance->target->labels[0])
        roster->n_chosen++;
}

static void refuse_workload(Refusals *refusals, const Workload *workload, size_t position,
                            const char *remedy) {
    refusals->keys[position].text = workload->labels;
    (void)index_add(&refusals->targets, &refusals->keys[position]);
    refusals->example = workload->name;
    refusals->remedy = remedy;
}

static int admit(Roster *roster, const Plan *plan, Workload *workload, const Round *round) {
    AUTO_FREE Instance *fresh = instance_new(workload);

    int r = fresh ? index_add(&roster->by_key, &fresh->key) : -ENOMEM;
    if (r < 0)
        return r == -EEXIST ? 0 : r;
    if (!(fresh->target = ensure_target(roster, workload))) {
        index_remove(&roster->by_key, &fresh->key);
        return -ENOMEM;
    }
    Instance *instance = TAKE_PTR(fresh);
    TAILQ_INSERT_TAIL(&roster->instances, instance, link);
    instance->target->n_instances++;
    stop_lingering(roster, instance->target);

    r = binding_new(roster->source, plan, workload, round, &instance->next);
    if (r >= 0)
        choose(roster, instance);
    else
        instance_free(roster, instance, round->now);
    return r;
}

static int keep(Roster *roster, Instance *instance, const Plan *plan, Workload *workload,
                bool rebind, const Round *round) {
    choose(roster, instance);
    binding_expect_progress(instance->binding, workload->cpu_ticks, round);
    return rebind ? binding_new(roster->source, plan, workload, round, &instance->next) : 0;
}

/* A new name is taken with all of its processes or not at all, since a part is a wrong number. */
static bool fits_whole(const Roster *roster, const Plan *plan, const TargetScan *scan,
                       const Workload *workload, Budget *budget, const Refusals *refusals) {
    size_t cost = 0;

    if (workload->pid == 0 || roster->source->section->settings->per == PER_THREAD ||
        is_chosen(roster, workload))
        return true;
    if (index_find(&refusals->targets, workload->labels))
        return false;
    FOREACH(other, scan->items, scan->n)
        if (streq((*other)->labels, workload->labels))
            cost += binding_cost(plan, *other);
    return budget_has_room(budget, cost);
}

/* Those that are counted already come first, so that a newcomer never displaces one. */
static int choose_all(Roster *roster, const Plan *plan, const TargetScan *scan, Budget *budget,
                      bool rebind, const Round *round, Refusals *refusals) {
    static const char too_many[] = "raise max_targets, or narrow the globs";
    static const char too_costly[] = "raise the hard descriptor limit (LimitNOFILE=, ulimit -Hn), "
                                     "or count fewer events, CPUs or targets";
    static const char too_many_series[] = "there is no room for their series; sum with 'per', or "
                                          "count fewer events or targets";
    AUTO_FREE bool *kept = calloc(scan->n + 1, sizeof(bool));
    AUTO_BUFFER Buffer key = {0};
    int r = kept ? 0 : -ENOMEM;

    for (size_t i = 0; r >= 0 && i < scan->n; i++) {
        key.length = 0;
        buffer_puts(&key, scan->items[i]->key);
        buffer_puts(&key, scan->items[i]->labels);
        if (!buffer_text(&key))
            return -ENOMEM;
        Instance *instance = INDEX_FIND(&roster->by_key, buffer_text(&key), Instance, key);
        kept[i] = instance && has_room(roster, scan->items[i]);
        if (kept[i] && instance->pass != roster->pass)
            r = keep(roster, instance, plan, scan->items[i], rebind, round);
    }
    for (size_t i = 0; r >= 0 && i < scan->n; i++) {
        Workload *workload = scan->items[i];
        if (kept[i])
            continue;
        if (!has_room(roster, workload))
            refuse_workload(refusals, workload, i, too_many);
        else if (workload->kind != WORKLOAD_MACHINE &&
                 !(fits_whole(roster, plan, scan, workload, budget, refusals) &&
                   budget_promise(budget, &roster->promised, binding_cost(plan, workload))))
            refuse_workload(refusals, workload, i, too_costly);
        else
            r = admit(roster, plan, workload, round);
        if (r == -EDQUOT && workload->kind != WORKLOAD_MACHINE) {
            refuse_workload(refusals, workload, i, too_many_series);
            r = 0;
        }
    }
    return r;
}

int roster_prepare(Roster *roster, const Plan *plan, const TargetScan *scan, Budget *budget,
                   bool rebind, const Round *round) {
    AUTO_FREE IndexKey *keys = calloc(scan->n + 1, sizeof(IndexKey));
    Refusals refusals = {.keys = keys};

    roster->pass++;
    roster->n_chosen = 0;
    int r = keys ? choose_all(roster, plan, scan, budget, rebind, round, &refusals) : -ENOMEM;
    if (r >= 0)
        skipped_report(&roster->skipped, roster->source->section, refusals.targets.n,
                       refusals.example, refusals.remedy);
    index_done(&refusals.targets);

    for (Instance *instance = TAILQ_FIRST(&roster->instances), *next; r < 0 && instance;
         instance = next) {
        next = TAILQ_NEXT(instance, link);
        binding_free(TAKE_PTR(instance->next));
        if (!instance->binding)
            instance_free(roster, instance, round->now);
    }
    return r;
}

static void filter_keepsakes(IndexKey *key, void *plan) {
    keepsakes_filter(&CONTAINER_OF(key, Target, key)->kept, *(const Plan **)plan);
}

/* Lingering targets count towards max_targets too, but give way to those that run. */
static void expire(Roster *roster, usec_t now) {
    const SectionConfig *settings = roster->source->section->settings;

    for (Target *target = TAILQ_FIRST(&roster->lingering), *next; target; target = next) {
        next = TAILQ_NEXT(target, link);
        if (now >= target->empty_since + LINGER_TIME || roster->targets.n > settings->max_targets ||
            !section_names_process(settings, target->name))
            target_free(roster, target);
    }
}

bool roster_commit(Roster *roster, const Plan *plan, const Round *round) {
    bool changed = false;

    for (Instance *instance = TAILQ_FIRST(&roster->instances), *next; instance; instance = next) {
        next = TAILQ_NEXT(instance, link);
        changed |= instance->next || instance->pass != roster->pass;
        if (instance->next)
            binding_free(TAKE(instance->binding, instance->next));
        instance->next = NULL;
        if (instance->pass != roster->pass) {
            binding_sample(instance->binding, round);
            binding_bequeath(instance->binding, &instance->target->kept);
            instance_free(roster, instance, round->now);
        }
    }
    if (plan)
        index_walk(&roster->targets, filter_keepsakes, &plan);
    expire(roster, round->now);
    return changed;
}

void roster_done(Roster *roster) {
    while (!TAILQ_EMPTY(&roster->instances))
        instance_free(roster, TAILQ_FIRST(&roster->instances), 1);
    while (!TAILQ_EMPTY(&roster->lingering))
        target_free(roster, TAILQ_FIRST(&roster->lingering));
    skipped_done(&roster->skipped);
}
