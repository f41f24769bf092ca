/* SPDX-License-Identifier: MIT */
#include "perf/counting/opening.h"

#include "perf/counting/group.h"

/* The events of one workload and CPU that can share a read. */
typedef struct Batch {
    IndexKey key; /* first, so that it can be freed by it */
    Group *group;
    size_t n_refused;
    char text[112];
} Batch;

static void batch_key(const Counter *counter, char *text, size_t size) {
    const EventTraits *traits = &counter->code->traits;

    (void)snprintf(text, size, "%s %d %lld", counter->workload->key.text, counter->cpu,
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

static Group *add_group(Opening *opening, bool is_batch, const Counter *first) {
    Group **slot = APPEND(opening->groups, opening->n_groups);

    if (!slot)
        return NULL;
    *slot = group_new(opening->budget, is_batch, first->code, first->workload, first->cpu);
    if (!*slot)
        opening->n_groups--;
    return *slot;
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

    if (batch)
        group = batch->group = add_group(opening, true, counter);
    return group;
}

static bool is_batched(const Counter *counter, size_t group_size) {
    return group_size == 0 && counter->code->traits.sharing != SHARING_MULTIPLEXED;
}

/* The members of a group in one place are `stride` apart. */
static void open_place(Opening *opening, Counter *const *counters, size_t stride,
                       size_t group_size) {
    Group *group = is_batched(*counters, group_size) ? batch_for(opening, *counters)
                                                     : add_group(opening, false, *counters);
    int r = group ? 0 : -ENOMEM;

    if ((*counters)->code->traits.ops)
        opening->ops = (*counters)->code->traits.ops;
    for (size_t i = 0; r >= 0 && i < MAX(group_size, 1); i++)
        r = counter_join(counters[i * stride], group);
    for (size_t i = 0; r < 0 && i < MAX(group_size, 1); i++)
        counter_set_state(counters[i * stride], COUNTER_FAILED, failure_from_errno(r, "opening"));
}

static void refuse_counter(Opening *opening, Counter *counter, bool batched) {
    Counter **slot = APPEND(opening->refused, opening->n_refused);
    Batch *batch = batched ? ensure_batch(opening, counter) : NULL;
    size_t before = batch ? (batch->group ? batch->group->n_members : 0) + batch->n_refused++ : 0;

    opening->shortfall += (batch_cost(before, counter->code) +
                           needs_clock(counter->code, counter->workload, counter->cpu)) *
                          rows_for(counter->workload);
    if (slot)
        *slot = counter;
    else
        counter_set_state(counter, COUNTER_FAILED, failure_from_errno(-ENOMEM, "opening"));
}

/* The members of a group are opened together, so each waits until all are wanted. */
static bool is_wanted(Counter *const *counters, size_t stride, size_t group_size) {
    for (size_t i = 0; i < MAX(group_size, 1); i++)
        if (counters[i * stride]->state != COUNTER_WANTED)
            return false;
    return true;
}

static size_t cost_of(const Opening *opening, Counter *const *counters, size_t n_places,
                      size_t group_size) {
    size_t cost = 0;

    for (size_t place = 0; place < n_places; place++) {
        const Counter *first = counters[place];

        if (!is_wanted(counters + place, n_places, group_size))
            continue;
        const Group *batch = is_batched(first, group_size) ? batch_with_room(opening, first) : NULL;
        size_t members =
            batch ? batch_cost(batch->n_members, first->code)
                  : MAX(group_size, 1) + needs_clock(first->code, first->workload, first->cpu);
        cost += members * rows_for(first->workload);
    }
    return cost;
}

static bool must_await_closes(const Budget *budget, const EventTraits *traits) {
    return (traits->file && traits->file->rewritten && budget->closing_slowly > 0) ||
           (traits->exclusive && budget_is_closing_quickly(budget));
}

void opening_add(Opening *opening, Counter *const *counters, size_t n_places, size_t group_size) {
    size_t cost = cost_of(opening, counters, n_places, group_size);
    Budget *budget = opening->budget;
    const Resource *pool = &budget->resource;

    if (cost == 0)
        return;
    if (must_await_closes(budget, &(*counters)->code->traits)) {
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
    for (size_t place = 0; place < n_places; place++) {
        if (!is_wanted(counters + place, n_places, group_size))
            continue;
        if (fits)
            open_place(opening, counters + place, n_places, group_size);
        for (size_t i = 0; !fits && i < MAX(group_size, 1); i++)
            refuse_counter(opening, counters[i * n_places + place],
                           is_batched(counters[place], group_size));
    }
}

/* They stay wanted, so they are opened as soon as there is room. */
static void explain_shortfall(Opening *opening) {
    const Budget *budget = opening->budget;
    size_t needed = budget->resource.holds - budget->closing + opening->awaited + budget->unmet +
                    DESCRIPTORS_RESERVED;
    AUTO_FAILURE Failure *failure =
        failure_new(REASON_DESCRIPTORS, EMFILE,
                    "raise the hard descriptor limit (LimitNOFILE=, ulimit -Hn), or count fewer "
                    "events, CPUs or targets",
                    "pmud needs %zu descriptors to count everything, but its limit is %zu", needed,
                    budget->limit);

    FOREACH(counter, opening->refused, opening->n_refused)
        if (!(*counter)->failure || !streq((*counter)->failure->cause, failure->cause))
            counter_set_state(*counter, COUNTER_WANTED, failure);
}

static void run_opening(Job *job) {
    Opening *opening = CONTAINER_OF(job, Opening, job);
    Facts facts = {0};

    FOREACH(group, opening->groups, opening->n_groups)
        open_group(*group, &facts, opening->config->procfs);
}

/* With a failure, the groups have not been opened. */
static void finish_groups(Opening *opening, Failure *failure) {
    FOREACH(group, opening->groups, opening->n_groups) {
        FOREACH(member, (*group)->members, (*group)->n_members)
            if (member->counter)
                counter_opened(member->counter, failure ? failure : member->failure);
        group_finish_opening(*group);
    }
    free(opening->groups);
}

static void finish_opening(Job *job) {
    AUTO_FREE Opening *opening = CONTAINER_OF(job, Opening, job);

    finish_groups(opening, NULL);
    if (opening->ops)
        opening->ops->opening(false);
    config_unref(opening->config);
}

void opening_submit(Opening *opening, WorkQueue *queue) {
    budget_restate_unmet(opening->budget, opening->last_shortfall, opening->shortfall);
    if (opening->n_refused > 0)
        explain_shortfall(opening);
    free(opening->refused);
    index_free_all(&opening->batches, free);

    Opening *copy = opening->n_groups > 0 ? malloc(sizeof(Opening)) : NULL;
    if (!copy) {
        finish_groups(opening, failure_from_errno(-ENOMEM, "opening"));
        return;
    }
    *copy = (Opening){.config = config_ref(opening->config),
                      .groups = opening->groups,
                      .n_groups = opening->n_groups,
                      .ops = opening->ops,
                      .job = {run_opening, finish_opening}};
    if (copy->ops)
        copy->ops->opening(true);
    work_queue_submit(queue, &copy->job);
}
