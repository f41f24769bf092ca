/* SPDX-License-Identifier: MIT */
#include "perf/counting/counter_pool.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "perf/counting/group.h"

/* How long an event may run without a single count before that is reported. */
#define DEAD_AFTER_NS UINT64_C(3000000000)
/* A restart that pmud did not cause weighs this much, and each read without one takes 1 off. */
#define RESTART_WEIGHT 3
#define RESTARTS_TOLERATED 8
/* Where the driver does not say how many counters are free, only trying tells. */
#define REFUSAL_MEMORY (2 * SECOND)

typedef struct CounterPool {
    Resource resource;
    EventCode *code;  /* of its first user; it describes the pool */
    long long n_free; /* negative if unknown; a worker writes it during a look */
    usec_t refused_at;
    LIST_ENTRY(CounterPool) link;
} CounterPool;

struct TimeSlice {
    Counter *counter;
    Lease lease;
    ResourceUser user;
    unsigned restarts;
    bool alive; /* it has counted since it was opened */
    LIST_ENTRY(TimeSlice) link;
};

typedef struct LookJob {
    Job job;
    CounterPool **pools;
    size_t n_pools;
    usec_t slice_length;
    uint64_t changes;
} LookJob;

/* Some kernels reschedule the events of every PMU at once, so this spans all devices. */
static LIST_HEAD(, TimeSlice) turns;
static LIST_HEAD(, CounterPool) pools;
static unsigned disturbances;
static uint64_t changes; /* to the set of open counters */
static bool looking;

static int switch_on(Resource *resource, void *code) {
    CounterPool *pool = (CounterPool *)resource;

    pool->code = event_code_ref(code);
    resource->capacity = pool->code->traits.slots.n_free;
    LIST_INSERT_HEAD(&pools, pool, link);
    return 0;
}

static void switch_off(Resource *resource) {
    CounterPool *pool = (CounterPool *)resource;

    LIST_REMOVE(pool, link);
    event_code_unref(pool->code);
}

static void on_granted(ResourceUser *user) {
    Counter *counter = CONTAINER_OF(user, TimeSlice, user)->counter;

    if (counter->state == COUNTER_WAITING)
        counter_set_state(counter, COUNTER_WANTED, counter->failure);
}

static void explain_waits(const Resource *pool) {
    CLEANUP(failure_unrefp)
    Failure *failure =
        pool->capacity > 0
            ? NULL
            : failure_new(REASON_BUSY, 0,
                          "stop the other programs; pmud takes the first counter that is free",
                          "other programs hold every counter of %s", pool->name);
    Lease *lease;

    TAILQ_FOREACH(lease, &pool->waiters, link) {
        Counter *counter = CONTAINER_OF(lease, TimeSlice, lease)->counter;

        if (failure && !(counter->failure && counter->failure->reason == REASON_BUSY))
            counter_set_state(counter, COUNTER_WAITING, failure);
    }
}

int pool_request(Counter *counter) {
    static const ResourceKind kind = {
        "slots",          sizeof(CounterPool),    .pooled = true,
        .exported = true, .switch_on = switch_on, .switch_off = switch_off};
    TimeSlice *turn = counter->turn;

    if (!turn) {
        turn = counter->turn = malloc(sizeof(TimeSlice));
        if (!turn)
            return -ENOMEM;
        *turn = (TimeSlice){counter, .user = {counter->resource.name, on_granted}};
        counter->accounted_at = now_usec();
        LIST_INSERT_HEAD(&turns, turn, link);
    }
    if (turn->lease.resource)
        return 0;

    int r = lease_take(&turn->lease, counter->resource.table,
                       &(ResourceRequest){&kind, .name = counter->code->traits.slots.name,
                                          .argument = counter->code},
                       &turn->user);
    if (r < 0)
        return r;
    counter->state = turn->lease.granted ? COUNTER_WANTED : COUNTER_WAITING;
    explain_waits(turn->lease.resource);
    return 0;
}

void pool_release(Counter *counter) {
    changes++;
    lease_drop(&counter->turn->lease);
}

void pool_forget(Counter *counter) {
    pool_release(counter);
    LIST_REMOVE(counter->turn, link);
    free(TAKE_PTR(counter->turn));
}

/* A counter that the driver failed to arm reads 0 for good. So does an idle link. */
static void look_for_life(Counter *counter, Reading reading) {
    const Accumulator *accumulator = &counter->accumulator;
    bool has_counted = accumulator->total.value > 0;
    counter->turn->alive |= reading.value > 0;
    bool dead = !counter->turn->alive && accumulator->unscaled.value == 0 &&
                (has_counted ? reading.running : accumulator->total.running) >= DEAD_AFTER_NS;

    if (dead && !counter->failure) {
        CLEANUP(failure_unrefp)
        Failure *failure = failure_new(
            REASON_NEVER_RAN, 0,
            "if it is idle, none: the series appears with the first count; else reopen it with "
            "'pmud pause -- true'",
            "%s runs but stays at 0: what it counts is idle, or the driver could not arm it",
            counter->code->name);

        counter_set_state(counter, COUNTER_OPEN, failure);
    } else if (!dead && has_counted && (!TAKE(counter->measured, true) || counter->failure))
        counter_set_state(counter, COUNTER_OPEN, NULL);
}

void pool_account(Counter *counter, Reading reading) {
    TimeSlice *turn = counter->turn;

    turn->alive &= counter->accumulator.last.enabled != 0;

    if (disturbances > 0) {
        counter_account_wait(counter);
        counter->accumulator.last = reading;
    } else {
        if (reading.value < counter->accumulator.last.value)
            turn->restarts += RESTART_WEIGHT;
        else if (turn->restarts > 0)
            turn->restarts--;
        counter->accounted_at = now_usec();
        accumulator_scaled(&counter->accumulator, reading, DECREASE_RESTARTS);
    }
    look_for_life(counter, reading);
}

static void close_counter(Counter *counter, CounterState state) {
    changes++;
    group_leave(counter);
    counter_set_state(counter, state, counter->failure);
}

bool pool_keep_open(Counter *counter) {
    if (counter->turn->restarts >= RESTARTS_TOLERATED) {
        CLEANUP(failure_unrefp)
        Failure *failure = failure_new(
            REASON_BUSY, 0, "name a CPU in 'cpus' on which nothing counts cgroups or pins events",
            "the kernel keeps rescheduling %s, which zeroes it each time", counter->code->name);

        counter->turn->restarts = 0;
        group_abandon(counter->group, failure_on_cpu(failure, counter->group->cpu));
        return false;
    }
    if (counter->accumulator.last.value < counter->code->traits.slots.reopen_at)
        return true;
    close_counter(counter, COUNTER_WANTED);
    return false;
}

static void yield(Counter *counter) {
    close_counter(counter, COUNTER_WAITING);
    lease_yield(&counter->turn->lease);
}

void pool_refused(Counter *counter) {
    Resource *pool = counter->turn->lease.resource;

    ((CounterPool *)pool)->refused_at = now_usec();
    close_counter(counter, COUNTER_WAITING);
    lease_defer(&counter->turn->lease);
    resource_set_capacity(pool, MIN(pool->capacity, pool->n_users));
    explain_waits(pool);
}

static void read_now(Counter *counter) {
    if (counter->state == COUNTER_OPEN)
        group_read(counter->group, &(Round){.now = now_usec()});
}

static void read_all_slots(void) {
    const TimeSlice *turn;

    changes++;
    LIST_FOREACH(turn, &turns, link)
        read_now(turn->counter);
}

void pools_disturb(void) {
    read_all_slots();
    disturbances++;
}

void pools_settle(void) {
    read_all_slots();
    disturbances--;
}

static void run_look(Job *base) {
    LookJob *job = CONTAINER_OF(base, LookJob, job);

    FOREACH(slot, job->pools, job->n_pools) {
        CounterPool *pool = *slot;

        if (read_integer(AT_FDCWD, &pool->n_free, "%s", pool->code->traits.slots.free_file) < 0)
            pool->n_free = -1;
    }
}

static void rotate(CounterPool *pool, usec_t slice_length) {
    Resource *resource = &pool->resource;
    size_t n_open = 0, size = pool->code->traits.slots.size;
    Lease *lease;

    TAILQ_FOREACH(lease, &resource->users, link)
        n_open += CONTAINER_OF(lease, TimeSlice, lease)->counter->state == COUNTER_OPEN;
    if (pool->n_free >= 0)
        resource_set_capacity(resource, MIN(n_open + (size_t)pool->n_free, size));
    else if (now_usec() >= pool->refused_at + REFUSAL_MEMORY)
        resource_set_capacity(resource, size);

    /* Another section may have asked for longer turns than these. */
    TAILQ_FOREACH(lease, &resource->users, link) {
        Accumulator *accumulator = &CONTAINER_OF(lease, TimeSlice, lease)->counter->accumulator;

        accumulator->least_running = MIN(accumulator->least_running, slice_length * 1000 / 2);
    }

    /* Half, since a turn begins a little after one timer and is to end at the next. */
    for (size_t n = resource_overdue(resource, slice_length / 2, now_usec());
         n > 0 && resource->n_users > 0; n--) {
        TimeSlice *oldest = CONTAINER_OF(TAILQ_FIRST(&resource->users), TimeSlice, lease);

        read_now(oldest->counter);
        if (TAILQ_FIRST(&resource->users) == &oldest->lease)
            yield(oldest->counter);
    }
    explain_waits(resource);
}

static void look_done(Job *base) {
    AUTO_FREE LookJob *job = CONTAINER_OF(base, LookJob, job);
    bool current = job->changes == changes;

    looking = false;
    FOREACH(pool, job->pools, job->n_pools) {
        if (current)
            rotate(*pool, job->slice_length);
        resource_release(&(*pool)->resource, 1);
    }
    free(job->pools);
}

/* Without memory, the next timer tries again. */
void pools_rotate(WorkQueue *queue, usec_t slice_length) {
    LookJob *job = looking || disturbances > 0 ? NULL : malloc(sizeof(LookJob));
    CounterPool *pool;

    if (!job)
        return;
    *job = (LookJob){
        {.run = run_look, .done = look_done}, .slice_length = slice_length, .changes = changes};
    LIST_FOREACH(pool, &pools, link) {
        CounterPool **slot = APPEND(job->pools, job->n_pools);

        if (slot)
            resource_hold(&(*slot = pool)->resource, 1);
    }
    looking = true;
    work_queue_submit(queue, &job->job);
}
