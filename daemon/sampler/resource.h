/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/store.h"

/* Anything that sections share. The first lease on a resource switches it on, and the last one to
 * go switches it off. A lease that cannot be granted waits in a first-come, first-served queue:
 *
 *   - a pooled resource grants no more leases than its capacity;
 *   - leases that name different modes are never granted together. */

typedef struct Resource Resource;
struct json_t;

typedef struct Resources {
    Index index;
    Store *store;
    bool defers;        /* while it is set, nothing is switched off; see resources_sweep() */
    Resource *deferred; /* a list */
} Resources;

typedef struct ResourceKind {
    const char *name;
    size_t size; /* of the struct that starts with the Resource; it is allocated zeroed */
    bool pooled;
    bool exported; /* has a pmud_resource_users series */

    /* All optional. If switch_on fails, it has given back what it took and switch_off is not
     * called. */
    int (*switch_on)(Resource *resource, void *argument);
    void (*switch_off)(Resource *resource);
    const char *(*state)(const Resource *resource);
    /* Adds fields to its entry in /api/resources; see json_put(). */
    void (*describe)(const Resource *resource, struct json_t **object);
} ResourceKind;

typedef struct ResourceUser ResourceUser;
struct ResourceUser {
    const char *name;
    /* One of its leases was granted, or has news. Must not take or drop leases. Optional. */
    void (*notify)(ResourceUser *user);
};

typedef struct Lease {
    Resource *resource; /* NULL if none is held */
    ResourceUser *user;
    const char *mode; /* static; NULL goes with any */
    bool granted;
    usec_t since; /* when it was granted, or began to wait */
    TAILQ_ENTRY(Lease) link;
} Lease;

typedef TAILQ_HEAD(LeaseList, Lease) LeaseList;

struct Resource {
    const ResourceKind *kind;
    Resources *table;
    IndexKey key;
    const char *name;
    LeaseList users, waiters; /* each in order of `since` */
    size_t n_users;
    size_t capacity; /* SIZE_MAX if there is no limit */
    size_t holds;
    Series *users_metric;
    Resource *next_deferred;
};

typedef struct ResourceRequest {
    const ResourceKind *kind;
    const char *key; /* what makes it the same resource; the name if NULL */
    const char *name;
    const char *mode;
    void *argument;
} ResourceRequest;

/* Fills in the lease, which must not move until it is dropped. It may be left waiting. */
int lease_take(Lease *lease, Resources *table, const ResourceRequest *request, ResourceUser *user);
/* The same in two steps: the first finds the resource or switches it on, and is one hold on it. */
int resource_acquire(Resources *table, const ResourceRequest *request, Resource **ret);
void lease_join(Lease *lease, Resource *resource, ResourceUser *user, const char *mode);
/* Does nothing if none is held. */
void lease_drop(Lease *lease);

/* Rotation: how many of a pool's oldest users should yield now. They have had their `slice`, and
 * each lets a waiter in. */
size_t resource_overdue(const Resource *resource, usec_t slice, usec_t now);
/* Goes to the back of the queue. */
void lease_yield(Lease *lease);
/* For a granted lease that is of no use yet. The first starts its slice anew; the second puts it at
 * the front of the queue, and leaves it to a change of capacity to grant the next. */
void lease_renew(Lease *lease, usec_t now);
void lease_defer(Lease *lease);

/* Leases beyond a lower capacity stay until they yield, and are overdue at once. */
void resource_set_capacity(Resource *resource, size_t capacity);

/* Keeps a resource switched on for work that outlives its users, such as closing a descriptor. */
void resource_hold(Resource *resource, size_t n);
void resource_release(Resource *resource, size_t n);

/* Clears `defers`, and switches off what has found no new user meanwhile. */
void resources_sweep(Resources *table);

void resource_notify_users(const Resource *resource);
const char *resource_state(const Resource *resource);
