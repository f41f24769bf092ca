/* SPDX-License-Identifier: MIT */
#include "collectors/amdgpu/pool.h"

#include "collectors/amdgpu/files.h"

/* The register has 48 bits, and the driver knows nothing of their running out. */
#define REOPEN_AT (UINT64_C(1) << 47)

/* How long an event may run without a single count before that is reported. */
#define DEAD_AFTER_NS UINT64_C(3000000000)

/* A restart that pmud did not cause weighs this much, and each read without one takes 1 off. */
#define RESTART_WEIGHT 3
#define RESTARTS_TOLERATED 8

/* Where the driver does not say how many counters are free, only trying tells. */
#define REFUSAL_MEMORY (2 * SECOND)

typedef struct CounterPool {
    Resource resource;
    Card card; /* a worker writes its n_free during a poll */
    usec_t refused_at;
    LIST_ENTRY(CounterPool) link;
} CounterPool;

/* A counter's place in its pool. */
typedef struct PoolUser {
    Counter *counter;
    Lease lease;
    ResourceUser user;
    usec_t time_slice;
    unsigned restarts;
    bool has_counted, has_counted_since_open;
    bool fell_to_zero; /* as after a reset or a sleep of the GPU, which leaves it unarmed */
    uint64_t running;  /* nanoseconds, over all its opens */
    LIST_ENTRY(PoolUser) link;
} PoolUser;

/* Some kernels reschedule the events of every PMU at once, so this spans all GPUs. */
static struct {
    LIST_HEAD(, PoolUser) users;
    LIST_HEAD(, CounterPool) pools;
    unsigned n_openings; /* jobs that open pinned events just now */
    uint64_t changes;    /* to the set of open counters */

    /* The poll that is under way, if `polled` is set. */
    Job job;
    CounterPool **polled;
    size_t n_polled;
    usec_t time_slice;
    uint64_t changes_at_poll;
} gpus;

static int switch_on(Resource *resource, void *card) {
    CounterPool *pool = (CounterPool *)resource;

    pool->card = *(const Card *)card;
    resource->capacity = pool->card.n_free < 0 ? GPU_COUNTERS : (size_t)pool->card.n_free;
    resource->capacity = MIN(resource->capacity, GPU_COUNTERS);
    LIST_INSERT_HEAD(&gpus.pools, pool, link);
    return 0;
}

static void switch_off(Resource *resource) {
    LIST_REMOVE((CounterPool *)resource, link);
}

static Counter *counter_with(Lease *lease) {
    return CONTAINER_OF(lease, PoolUser, lease)->counter;
}

static void on_granted(ResourceUser *user) {
    Counter *counter = CONTAINER_OF(user, PoolUser, user)->counter;

    if (counter->state == COUNTER_WAITING)
        counter_set_state(counter, COUNTER_WANTED, counter->failure);
}

static void explain_waits(const Resource *pool) {
    if (pool->capacity > 0)
        return;
    AUTO_FAILURE Failure *failure = failure_new(
        REASON_BUSY, 0, "stop the other programs; pmud takes the first counter that is free",
        "other programs hold every counter of %s", pool->name);
    TAILQ_EACH(lease, &pool->waiters, link) {
        Counter *counter = counter_with(lease);

        if (!counter->failure || counter->failure->reason != REASON_BUSY)
            counter_set_state(counter, COUNTER_WAITING, failure);
    }
}

static usec_t time_slice_of(const SectionConfig *section) {
    return streq(section->type->name, "amdgpu") ? *(const usec_t *)section->own
                                                : USUAL_TIME_SLICE_MS * MSEC;
}

static int acquire(Counter *counter, const SectionConfig *section) {
    static const ResourceKind kind = {
        "slots",          sizeof(CounterPool),    .pooled = true,
        .exported = true, .switch_on = switch_on, .switch_off = switch_off};
    Card *card = counter->code->traits.ops_data;
    PoolUser *user = counter->ops_state;
    char name[sizeof("amdgpu:") + sizeof(card->pci)];

    if (!user) {
        user = counter->ops_state = malloc(sizeof(PoolUser));
        if (!user)
            return -ENOMEM;
        *user = (PoolUser){counter, .user = {counter->resource.name, on_granted}};
        LIST_INSERT_HEAD(&gpus.users, user, link);
    }
    user->time_slice = time_slice_of(section);
    if (user->lease.resource)
        return 0;

    (void)snprintf(name, sizeof(name), "amdgpu:%s", card->pci);
    int r = lease_take(&user->lease, counter->resource.table,
                       &(ResourceRequest){&kind, .name = name, .argument = card}, &user->user);
    if (r < 0)
        return r;
    if (!user->lease.granted)
        counter_set_state(counter, COUNTER_WAITING, counter->failure);
    explain_waits(user->lease.resource);
    return 0;
}

static void release(Counter *counter, bool for_good) {
    PoolUser *user = counter->ops_state;

    if (!user)
        return;
    gpus.changes++;
    lease_drop(&user->lease);
    if (for_good) {
        LIST_REMOVE(user, link);
        free(user);
    }
}

static void note_reading(PoolUser *user, Reading before, Reading after) {
    user->running += counter_delta(before.running, after.running, DECREASE_REBASES);
    user->has_counted |= after.value > 0;
    user->has_counted_since_open |= after.value > 0;
    if (gpus.n_openings > 0)
        return;
    user->fell_to_zero |= after.value == 0 && before.value > 0;
    if (after.value < before.value)
        user->restarts += RESTART_WEIGHT;
    else if (user->restarts > 0)
        user->restarts--;
}

static void add_sample(Counter *counter, Sample sample) {
    PoolUser *user = counter->ops_state;

    if (!user)
        return;
    if (sample.kind == SAMPLE_BASELINE)
        user->has_counted_since_open = user->fell_to_zero = false;
    if (sample.kind == SAMPLE_READING) {
        note_reading(user, counter->accumulator.last, sample.reading);
        if (gpus.n_openings > 0) {
            counter_account_wait(counter);
            sample.kind = SAMPLE_BASELINE;
        }
        counter->accounted_at = now_usec();
    }
    /* A counter that the driver failed to arm reads 0 for good, so 0 is no measurement yet. */
    sample.failed |= !user->has_counted;
    sample.time_slice = user->time_slice;
    accumulator_add(&counter->accumulator, &sample);
}

static void close_counter(Counter *counter, CounterState state) {
    gpus.changes++;
    counter_set_state(counter, state, counter->failure);
}

/* The GPU had no counter free after all. */
static void take_refusal(PoolUser *user) {
    Resource *pool = user->lease.resource;

    ((CounterPool *)pool)->refused_at = now_usec();
    close_counter(user->counter, COUNTER_WAITING);
    lease_defer(&user->lease);
    resource_set_capacity(pool, MIN(pool->capacity, pool->n_users));
    explain_waits(pool);
}

static void update(Counter *counter) {
    PoolUser *user = counter->ops_state;
    const Reading *last = &counter->accumulator.last;
    bool is_dead = !user->has_counted_since_open && counter->accumulator.unscaled.value == 0 &&
                   (user->has_counted ? last->running : user->running) >= DEAD_AFTER_NS;
    AUTO_FAILURE Failure *failure = NULL;

    if (counter->group->status == GROUP_UNREADABLE && counter->group->error == -ENODATA)
        take_refusal(user);
    else if (user->restarts >= RESTARTS_TOLERATED) {
        user->restarts = 0;
        failure = failure_new(
            REASON_BUSY, 0, "name a CPU in 'cpus' on which nothing counts cgroups or pins events",
            "the kernel keeps rescheduling %s, which zeroes it each time", counter->code->name);
        counter_set_state(counter, COUNTER_FAILED, failure_on_cpu(failure, counter->group->cpu));
    } else if (last->value >= REOPEN_AT ||
               (user->fell_to_zero && counter->group->status == GROUP_SOUND))
        close_counter(counter, COUNTER_WANTED);
    else if (is_dead && !counter->failure) {
        failure = failure_new(
            REASON_NEVER_RAN, 0,
            "if it is idle, none: the series appears with the first count; else reopen it with "
            "'pmud pause -- true'",
            "%s runs but stays at 0: what it counts is idle, or the driver could not arm it",
            counter->code->name);
        counter_set_state(counter, COUNTER_OPEN, failure);
    } else if (!is_dead && user->has_counted && counter->failure)
        counter_set_state(counter, COUNTER_OPEN, NULL);
}

static void read_now(Counter *counter) {
    services_of(&counter->resource)->round++;
    counter_read(counter);
}

static void opening(bool begins) {
    gpus.changes++;
    LIST_EACH(user, &gpus.users, link)
        if (user->counter->state == COUNTER_OPEN)
            read_now(user->counter);
    gpus.n_openings = begins ? gpus.n_openings + 1 : gpus.n_openings - 1;
}

static void rotate(CounterPool *pool, usec_t time_slice) {
    Resource *resource = &pool->resource;
    size_t n_open = 0;

    TAILQ_EACH(lease, &resource->users, link) {
        PoolUser *user = CONTAINER_OF(lease, PoolUser, lease);

        n_open += user->counter->state == COUNTER_OPEN;
        /* Its own section may have asked for longer slices than this one. */
        user->time_slice = MIN(user->time_slice, time_slice);
    }
    if (pool->card.n_free >= 0)
        resource_set_capacity(resource, MIN(n_open + (size_t)pool->card.n_free, GPU_COUNTERS));
    else if (now_usec() >= pool->refused_at + REFUSAL_MEMORY)
        resource_set_capacity(resource, GPU_COUNTERS);

    /* Half, since a slice begins a little after one timer and is to end at the next. */
    for (size_t n = resource_overdue(resource, time_slice / 2, now_usec());
         n > 0 && resource->n_users > 0; n--) {
        Lease *oldest = TAILQ_FIRST(&resource->users);

        /* It keeps its place until a discovery has found it another CPU. */
        if (counter_with(oldest)->state == COUNTER_LOST)
            break;
        read_now(counter_with(oldest));
        close_counter(counter_with(oldest), COUNTER_WAITING);
        lease_yield(oldest);
    }
    explain_waits(resource);
}

static void run_poll(Job *job) {
    FOREACH(pool, gpus.polled, gpus.n_polled)
        card_read_free_counters(&(*pool)->card);
}

static void finish_poll(Job *job) {
    bool is_current = gpus.changes_at_poll == gpus.changes;

    FOREACH(pool, gpus.polled, gpus.n_polled) {
        if (is_current)
            rotate(*pool, gpus.time_slice);
        resource_release(&(*pool)->resource, 1);
    }
    free(TAKE_PTR(gpus.polled));
    gpus.n_polled = 0;
}

/* Looks how many counters other programs have left, then lets waiters in. Not while counters are
 * being closed, which would pass for other programs'. Without memory, the next poll tries again. */
static void poll_pools(Source *source, const Budget *budget) {
    if (gpus.polled || gpus.n_openings > 0 || budget_is_closing_quickly(budget))
        return;
    LIST_EACH(pool, &gpus.pools, link) {
        CounterPool **slot = APPEND(gpus.polled, gpus.n_polled);

        if (slot) {
            *slot = pool;
            resource_hold(&pool->resource, 1);
        }
    }
    if (!gpus.polled)
        return;
    gpus.job = (Job){run_poll, finish_poll};
    gpus.time_slice = source->poll_interval;
    gpus.changes_at_poll = gpus.changes;
    work_queue_submit(source->queue, &gpus.job);
}

const CounterOps gpu_pool_ops = {
    .acquire = acquire,
    .release = release,
    .add_sample = add_sample,
    .update = update,
    .opening = opening,
    .poll_interval = time_slice_of,
    .poll = poll_pools,
};
