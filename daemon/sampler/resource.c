/* SPDX-License-Identifier: MIT */
#include "sampler/resource.h"

#include "base/text.h"
#include "base/worker.h"

static void notify(const Lease *lease) {
    if (lease->user->notify)
        lease->user->notify(lease->user);
}

static void count_users(Resource *resource, size_t n) {
    resource->n_users = n;
    series_set(resource->users_metric, n);
}

static const char *granted_mode(const Resource *resource) {
    TAILQ_EACH(lease, &resource->users, link)
        if (lease->mode)
            return lease->mode;
    return NULL;
}

static bool can_grant(const Resource *resource, const Lease *lease) {
    if (resource->kind->pooled && resource->n_users >= resource->capacity)
        return false;

    const char *mode = lease->mode ? granted_mode(resource) : NULL;
    return !mode || streq(mode, lease->mode);
}

static void grant(Lease *lease) {
    Resource *resource = lease->resource;

    TAILQ_REMOVE(&resource->waiters, lease, link);
    TAILQ_INSERT_TAIL(&resource->users, lease, link);
    count_users(resource, resource->n_users + 1);
    lease->granted = true;
    lease->since = now_usec();
}

/* A waiter for another mode does not hold up those behind it: it may wait for good. */
static void serve_waiters(Resource *resource) {
    TAILQ_EACH_SAFE(lease, &resource->waiters, link) {
        if (can_grant(resource, lease)) {
            grant(lease);
            notify(lease);
        }
    }
}

static void enqueue(Lease *lease) {
    lease->since = now_usec();
    TAILQ_INSERT_TAIL(&lease->resource->waiters, lease, link);
}

static void unlink_lease(Lease *lease) {
    Resource *resource = lease->resource;

    if (lease->granted) {
        lease->granted = false;
        TAILQ_REMOVE(&resource->users, lease, link);
        count_users(resource, resource->n_users - 1);
    } else
        TAILQ_REMOVE(&resource->waiters, lease, link);
}

static void resource_free(Resource *resource) {
    index_remove(&resource->table->index, &resource->key);
    series_release(&resource->users_metric);
    free(resource);
}

static void switch_off_if_unused(Resource *resource) {
    if (!TAILQ_EMPTY(&resource->users) || !TAILQ_EMPTY(&resource->waiters) || resource->holds > 0)
        return;
    if (resource->table->defers) {
        resource->holds++;
        resource->next_deferred = resource->table->deferred;
        resource->table->deferred = resource;
        return;
    }
    if (resource->kind->switch_off)
        resource->kind->switch_off(resource);
    resource_free(resource);
}

static int resource_new(Resources *table, const ResourceRequest *request, const char *key,
                        Resource **ret) {
    static const Metric users = {"pmud_resource_users", METRIC_GAUGE,
                                 "Users of a shared resource."};
    const ResourceKind *kind = request->kind;
    size_t key_size = strlen(key) + 1, name_size = strlen(request->name) + 1;

    Resource *resource = calloc(1, kind->size + key_size + name_size);
    if (!resource)
        return -ENOMEM;

    char *texts = (char *)resource + kind->size;
    *resource = (Resource){
        .kind = kind,
        .table = table,
        .key.text = memcpy(texts, key, key_size),
        .name = memcpy(texts + key_size, request->name, name_size),
        .capacity = SIZE_MAX,
    };
    TAILQ_INIT(&resource->users);
    TAILQ_INIT(&resource->waiters);

    int r = index_add(&table->index, &resource->key);
    if (r >= 0 && kind->exported)
        r = series_acquire(table->store, NULL, &users, LABELS({"resource", resource->name}),
                           &resource->users_metric);
    count_users(resource, 0);
    if (r >= 0 && kind->switch_on)
        r = kind->switch_on(resource, request->argument);
    if (r < 0) {
        resource_free(resource);
        return r;
    }
    *ret = resource;
    return 0;
}

int resource_acquire(Resources *table, const ResourceRequest *request, Resource **ret) {
    const char *key = request->key ? request->key : request->name;
    Resource *resource = INDEX_FIND(&table->index, key, Resource, key);

    int r = resource ? 0 : resource_new(table, request, key, &resource);
    if (r < 0)
        return r;
    resource_hold(resource, 1);
    *ret = resource;
    return 0;
}

void lease_join(Lease *lease, Resource *resource, ResourceUser *user, const char *mode) {
    assert(!in_job() && !lease->resource);
    *lease = (Lease){.resource = resource, .user = user, .mode = mode};
    enqueue(lease);
    if (can_grant(resource, lease))
        grant(lease);
}

int lease_take(Lease *lease, Resources *table, const ResourceRequest *request, ResourceUser *user) {
    Resource *resource;

    int r = resource_acquire(table, request, &resource);
    if (r < 0)
        return r;
    lease_join(lease, resource, user, request->mode);
    resource->holds--;
    return 0;
}

void lease_drop(Lease *lease) {
    if (!lease->resource)
        return;
    unlink_lease(lease);

    Resource *resource = TAKE_PTR(lease->resource);
    serve_waiters(resource);
    switch_off_if_unused(resource);
}

size_t resource_overdue(const Resource *resource, usec_t slice, usec_t now) {
    size_t n = 0, excess = resource->n_users - MIN(resource->n_users, resource->capacity);
    const Lease *waiter = TAILQ_FIRST(&resource->waiters);

    TAILQ_EACH(user, &resource->users, link) {
        if (n >= excess) {
            if (!waiter || now < user->since + slice)
                break;
            waiter = TAILQ_NEXT(waiter, link);
        }
        n++;
    }
    return n;
}

void lease_yield(Lease *lease) {
    unlink_lease(lease);
    enqueue(lease);
    serve_waiters(lease->resource);
}

void lease_renew(Lease *lease, usec_t now) {
    TAILQ_REMOVE(&lease->resource->users, lease, link);
    TAILQ_INSERT_TAIL(&lease->resource->users, lease, link);
    lease->since = now;
}

void lease_defer(Lease *lease) {
    unlink_lease(lease);
    TAILQ_INSERT_HEAD(&lease->resource->waiters, lease, link);
}

void resource_set_capacity(Resource *resource, size_t capacity) {
    resource->capacity = capacity;
    serve_waiters(resource);
}

void resource_hold(Resource *resource, size_t n) {
    resource->holds += n;
}

void resource_release(Resource *resource, size_t n) {
    assert(!in_job() && resource->holds >= n);
    resource->holds -= n;
    switch_off_if_unused(resource);
}

void resources_sweep(Resources *table) {
    table->defers = false;
    for (Resource *resource; (resource = table->deferred);) {
        table->deferred = resource->next_deferred;
        resource_release(resource, 1);
    }
}

void resource_notify_users(const Resource *resource) {
    TAILQ_EACH(lease, &resource->users, link)
        notify(lease);
}

const char *resource_state(const Resource *resource) {
    if (resource->kind->state)
        return resource->kind->state(resource);

    const char *mode = granted_mode(resource);
    if (mode)
        return mode;
    return resource->kind->pooled && resource->n_users >= resource->capacity ? "full" : "on";
}
