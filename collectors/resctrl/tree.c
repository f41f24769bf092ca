/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/tree.h"

void tree_init(Tree *tree, Resource *pool) {
    *tree = (Tree){pool};
    TAILQ_INIT(&tree->nodes);
}

static void node_free(Tree *tree, Node *node) {
    lease_drop(&node->lease);
    TAILQ_REMOVE(&tree->nodes, node, link);
    index_remove(&tree->index, &node->key);
    cache_readings_done(&node->baseline);
    cache_readings_done(&node->fresh);
    free(node);
}

void tree_done(Tree *tree) {
    TAILQ_EACH_SAFE(node, &tree->nodes, link) {
        node_free(tree, node);
    }
}

void tree_begin(Tree *tree) {
    TAILQ_EACH(node, &tree->nodes, link) {
        node->has_threads = node->has_foreign_threads = false;
        node->parent = NULL;
    }
}

/* The kernel allows no newline in the names of groups and cgroups. */
static void add_key(Buffer *text, NodePlace place) {
    buffer_printf(text, "%s\n%s%s%s", place.control, place.cgroup, place.process ? "\n" : "",
                  or_empty(place.process));
}

Node *tree_find(const Tree *tree, NodePlace place) {
    AUTO_BUFFER Buffer key = {0};

    add_key(&key, place);
    return buffer_text(&key) ? INDEX_FIND(&tree->index, key.data, Node, key) : NULL;
}

static Node *node_new(Tree *tree, NodePlace place) {
    AUTO_BUFFER Buffer texts = {0};

    add_key(&texts, place);
    buffer_printf(&texts, "%c%s%c%s%c%s", '\0', place.control, '\0', place.cgroup, '\0',
                  or_empty(place.process));

    AUTO_FREE Node *node = buffer_text(&texts) ? calloc(1, sizeof(Node) + texts.length + 1) : NULL;
    if (!node)
        return NULL;
    node->key.text = memcpy(node + 1, texts.data, texts.length);
    node->place.control = strchr(node->key.text, '\0') + 1;
    node->place.cgroup = strchr(node->place.control, '\0') + 1;
    node->place.process = place.process ? strchr(node->place.cgroup, '\0') + 1 : NULL;
    node->user.name = place.process ? node->place.process : node->place.cgroup;
    if (index_add(&tree->index, &node->key) < 0)
        return NULL;
    TAILQ_INSERT_TAIL(&tree->nodes, node, link);
    return TAKE_PTR(node);
}

/* A parent asks first, even without threads of its own: its total is right only if it can lend. */
Node *tree_occupy(Tree *tree, NodePlace place, Node *parent) {
    Node *node = tree_find(tree, place);

    if (!node && !(node = node_new(tree, place)))
        return NULL;
    node->has_threads = true;
    node->parent = parent;
    if (!node->lease.resource)
        lease_join(&node->lease, tree->pool, &node->user, NULL);
    return node;
}

/* Nothing tells when an RMID is clean, but as many are still dirty as mkdir has refused. */
static void end_drains(Tree *tree, usec_t now) {
    size_t dirty = 0;

    TAILQ_EACH(node, &tree->nodes, link)
        dirty += node->in_limbo && node_needs_group(node);
    TAILQ_EACH(node, &tree->nodes, link)
        if (node->gave_up_at != 0 && now >= node->gave_up_at + LEAST_DRAIN) {
            if (dirty > 0)
                dirty--;
            else
                node->gave_up_at = 0;
        }
}

/* A time slice starts with the group. At most half the RMIDs change hands at once, so that a cache
 * that never drains cannot swallow them all. */
static void rotate(Tree *tree, usec_t time_slice, usec_t now) {
    Resource *pool = tree->pool;
    size_t pending = 0, excess = pool->n_users - MIN(pool->n_users, pool->capacity);
    Lease *lease = TAILQ_FIRST(&pool->users);

    for (size_t n = pool->n_users; n > 0; n--) {
        Lease *user = lease;

        lease = TAILQ_NEXT(lease, link);

        if (node_needs_group(node_of(user))) {
            lease_renew(user, now);
            pending++;
        }
    }

    size_t allowed = (pool->capacity + 1) / 2 - MIN(pending, (pool->capacity + 1) / 2);
    /* Without rotation the newest make room, since the oldest are the ancestors of the rest. */
    for (; time_slice == 0 && excess > 0; excess--)
        lease_defer(TAILQ_LAST(&pool->users, LeaseList));

    size_t overdue = time_slice == 0 ? 0 : resource_overdue(pool, time_slice, now);
    for (size_t n = MIN(overdue, excess + allowed); n > 0; n--)
        lease_yield(TAILQ_FIRST(&pool->users));
}

void tree_decide(Tree *tree, size_t capacity, usec_t time_slice, usec_t now) {
    capacity = now < tree->limit_until ? MIN(capacity, tree->limit) : capacity;
    resource_set_capacity(tree->pool, MIN(capacity, tree->pool->capacity));
    TAILQ_EACH(node, &tree->nodes, link)
        if (!node->has_threads)
            lease_drop(&node->lease);
    resource_set_capacity(tree->pool, capacity);

    /* Those that have nothing yet give way first. */
    for (Lease *lease = TAILQ_LAST(&tree->pool->users, LeaseList), *older;
         lease && tree->pool->n_users > capacity; lease = older) {
        older = TAILQ_PREV(lease, LeaseList, link);
        if (node_needs_group(node_of(lease)))
            lease_defer(lease);
    }

    rotate(tree, time_slice, now);
    end_drains(tree, now);

    TAILQ_EACH_SAFE(node, &tree->nodes, link)
        if (!node->has_threads && node->serial == 0 && node->gave_up_at == 0)
            node_free(tree, node);
}

void node_got_group(Node *node, uint64_t serial, usec_t now) {
    node->serial = serial;
    node->in_limbo = false;
    node->gave_up_at = 0;
    node->warm_from = now;
    lease_renew(&node->lease, now);
}

/* The lines that it has in the cache stay under the old RMID, which nothing reads any more. */
void node_lost_group(Node *node, usec_t now) {
    node->serial = 0;
    node->measuring = false;
    node->gave_up_at = now;
    cache_readings_done(&node->baseline);
    for (Node *ancestor = node->parent; ancestor; ancestor = ancestor->parent)
        ancestor->warm_from = now;
}

void tree_refuse(Tree *tree, Node *node, usec_t now) {
    node->in_limbo = false;
    lease_defer(&node->lease);
    tree->limit = tree->pool->n_users;
    tree->limit_until = now + NO_SPACE_TIME;
    resource_set_capacity(tree->pool, tree->limit);
}

Node *node_host(Node *node) {
    while (node && node_state(node) != RMID_ACTIVE)
        node = node->parent;
    return node;
}

RmidState node_state(const Node *node) {
    if (node->serial != 0)
        return node->lease.granted ? RMID_ACTIVE : RMID_DRAINING;
    return node->gave_up_at != 0 ? RMID_DRAINING : node->has_threads ? RMID_BORROWING : RMID_UNUSED;
}

const char *const rmid_state_names[] = {[RMID_UNUSED] = "unused",
                                        [RMID_ACTIVE] = "active",
                                        [RMID_DRAINING] = "draining",
                                        [RMID_BORROWING] = "borrowing"};
