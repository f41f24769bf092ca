/* SPDX-License-Identifier: MIT */
#include "perf/counting/opening.h"
#include "perf/counting/counter_pool.h"

#include <stdio.h>

#include "perf/counting/group.h"

struct Batch {
    IndexKey key;
    Group *group;
    size_t n_refused;
    char text[112];
};

typedef struct OpenJob {
    Job job;
    Config *config;
    Group **groups;
    size_t n_groups;
    bool pins;
} OpenJob;

static void batch_key(const Counter *counter, char *text, size_t size) {
    const EventTraits *traits = &counter->code->traits;

    (void)snprintf(text, size, "%s %d %lld", counter->workload->key, counter->cpu,
                   traits->sharing == SHARING_PMU ? (long long)traits->encoding.type : -1);
}

static Batch *find_batch(const Opening *opening, const Counter *counter) {
    Batch probe;

    batch_key(counter, probe.text, sizeof(probe.text));
    return INDEX_FIND(&opening->batches, probe.text, Batch, key);
}

static Group *batch_with_room(const Opening *opening, const Counter *counter) {
    const Batch *batch = find_batch(opening, counter);

    unsigned limit =
        counter->code->traits.batch_max ? counter->code->traits.batch_max : GROUP_MEMBERS_MAX;

    return batch && batch->group && batch->group->n_members < limit ? batch->group : NULL;
}

static Group *add_group(Opening *opening, GroupKind kind, const Counter *first) {
    Group **slot = APPEND(opening->groups, opening->n_groups);

    if (slot && !(*slot = group_new(opening->budget, kind, first)))
        opening->n_groups--;
    return slot ? *slot : NULL;
}

static Batch *ensure_batch(Opening *opening, const Counter *counter) {
    Batch *batch = find_batch(opening, counter);

    if (batch || !(batch = calloc(1, sizeof(Batch))))
        return batch;
    batch_key(counter, batch->text, sizeof(batch->text));
    batch->key.text = batch->text;
    if (index_add(&opening->batches, &batch->key) < 0)
        free(TAKE_PTR(batch));
    return batch;
}

static Group *batch_for(Opening *opening, const Counter *counter) {
    Group *group = batch_with_room(opening, counter);
    Batch *batch = group ? NULL : ensure_batch(opening, counter);

    return batch ? batch->group = add_group(opening, GROUP_BATCH, counter) : group;
}

static bool is_batched(const Counter *counter, bool explicit_group) {
    return !explicit_group && counter->code->traits.sharing != SHARING_MULTIPLEXED;
}

static Counter *counter_at(const LeaseGrid *grid, size_t member, size_t place) {
    return counter_of((const void *)((const char *)grid->first +
                                     (member * grid->n_places + place) * grid->stride));
}

static void open_place(Opening *opening, const LeaseGrid *grid, size_t place, bool explicit_group) {
    const Counter *first = counter_at(grid, 0, place);
    Group *group = is_batched(first, explicit_group) ? batch_for(opening, first)
                                                     : add_group(opening, GROUP_WHOLE, first);
    int r = group ? 0 : -ENOMEM;

    opening->pins |= first->turn != NULL;

    for (size_t i = 0; r >= 0 && i < grid->n_members; i++)
        r = group_join(group, counter_at(grid, i, place));
    for (size_t i = 0; r < 0 && i < grid->n_members; i++) {
        group_leave(counter_at(grid, i, place));
        counter_set_state(counter_at(grid, i, place), COUNTER_FAILED,
                          failure_from_errno(r, "opening"));
    }
}

static void refuse_counter(Opening *opening, Counter *counter, bool batched) {
    Counter **slot = APPEND(opening->refused, opening->n_refused);
    Batch *batch = batched ? ensure_batch(opening, counter) : NULL;
    size_t before = batch ? (batch->group ? batch->group->n_members : 0) + batch->n_refused++ : 0;

    opening->shortfall += (batch_cost(before, counter) +
                           needs_clock(counter->code, counter->workload, counter->cpu)) *
                          rows_for(counter->workload);

    if (slot)
        *slot = counter;
    else
        counter_set_state(counter, COUNTER_FAILED, failure_from_errno(-ENOMEM, "opening"));
}

static size_t cost_of(const Opening *opening, const LeaseGrid *grid, bool explicit_group) {
    size_t cost = 0;

    for (size_t place = 0; place < grid->n_places; place++) {
        const Counter *first = counter_at(grid, 0, place);

        if (first->state != COUNTER_WANTED)
            continue;
        const Group *batch =
            is_batched(first, explicit_group) ? batch_with_room(opening, first) : NULL;
        size_t members =
            batch ? batch_cost(batch->n_members, first)
                  : grid->n_members + needs_clock(first->code, first->workload, first->cpu);
        cost += members * rows_for(first->workload);
    }
    return cost;
}

static bool must_await_closes(const Budget *budget, const EventCode *code) {
    return (code->awaits_closes && budget->closing_slowly > 0) ||
           (code->traits.exclusive && budget_is_closing_quickly(budget));
}

void opening_add(Opening *opening, const LeaseGrid *grid, bool explicit_group) {
    size_t cost = cost_of(opening, grid, explicit_group);
    Budget *budget = opening->budget;
    const Resource *pool = &budget->resource;

    if (cost == 0)
        return;
    if (must_await_closes(budget, counter_at(grid, 0, 0)->code)) {
        budget->in_demand = true;
        return;
    }
    if (pool->holds + cost > pool->capacity && opening->shortfall == 0)
        budget_raise_limit(budget);

    bool fits = pool->holds + cost <= pool->capacity;
    budget->in_demand |= !fits;
    if (!fits && pool->holds - budget->closing + opening->awaited + cost <= pool->capacity) {
        opening->awaited += cost;
        return;
    }

    for (size_t place = 0; place < grid->n_places; place++) {
        if (counter_at(grid, 0, place)->state != COUNTER_WANTED)
            continue;
        if (fits)
            open_place(opening, grid, place, explicit_group);
        for (size_t i = 0; !fits && i < grid->n_members; i++)
            refuse_counter(opening, counter_at(grid, i, place),
                           is_batched(counter_at(grid, i, place), explicit_group));
    }
}

/* They stay wanted, so they are opened as soon as there is room. */
static void explain_shortfall(Opening *opening) {
    const Budget *budget = opening->budget;
    size_t needed = budget->resource.holds - budget->closing + opening->awaited + budget->unmet +
                    DESCRIPTORS_RESERVED;
    CLEANUP(failure_unrefp)
    Failure *failure =
        failure_new(REASON_DESCRIPTORS, EMFILE,
                    "raise the hard descriptor limit (LimitNOFILE=, ulimit -Hn), or count fewer "
                    "events, CPUs or targets",
                    "pmud needs %zu descriptors to count everything, but its limit is %zu", needed,
                    budget->limit);

    FOREACH(counter, opening->refused, opening->n_refused)
        if (!(*counter)->failure || !streq((*counter)->failure->cause, failure->cause))
            counter_set_state(*counter, COUNTER_WANTED, failure);
}

static void run_open(Job *base) {
    OpenJob *job = CONTAINER_OF(base, OpenJob, job);
    Facts facts = {0};

    FOREACH(group, job->groups, job->n_groups)
        group_open(*group, &facts, job->config->procfs);
}

static void finish_groups(Group **groups, size_t n, Failure *failure) {
    FOREACH(group, groups, n)
        group_opened(*group, failure);
    free(groups);
}

static void open_done(Job *base) {
    AUTO_FREE OpenJob *job = CONTAINER_OF(base, OpenJob, job);

    finish_groups(job->groups, job->n_groups, NULL);
    if (job->pins)
        pools_settle();
    config_unref(job->config);
}

static void batch_free(IndexKey *key, void *userdata) {
    free(CONTAINER_OF(key, Batch, key));
}

void opening_submit(Opening *opening, WorkQueue *queue) {
    budget_restate_unmet(opening->budget, opening->last_shortfall, opening->shortfall);
    if (opening->n_refused > 0)
        explain_shortfall(opening);
    free(opening->refused);
    index_walk(&opening->batches, batch_free, NULL);
    index_done(&opening->batches);

    OpenJob *job = opening->n_groups > 0 ? malloc(sizeof(OpenJob)) : NULL;
    if (!job) {
        finish_groups(opening->groups, opening->n_groups, failure_from_errno(-ENOMEM, "opening"));
        return;
    }
    *job = (OpenJob){{.run = run_open, .done = open_done},
                     config_ref(opening->config),
                     opening->groups,
                     opening->n_groups,
                     opening->pins};
    if (job->pins)
        pools_disturb();
    work_queue_submit(queue, &job->job);
}
