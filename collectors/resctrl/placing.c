/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/placing.h"

#include "targets/cgroups.h"

static Node *occupy(Placing *placing, NodePlace place, Node *parent) {
    Node *node = tree_occupy(&placing->tree, place, parent);

    placing->failed |= !node;
    return node;
}

/* The node of the deepest target at or above the path, which this changes; or NULL. */
static Node *occupy_cgroup(Placing *placing, const char *control, char *path) {
    while (!placing->is_target(placing, path, false))
        if (!cgroup_ascend(path))
            return NULL;

    Node *node = tree_find(&placing->tree, (NodePlace){control, path});
    if (node && node->has_threads)
        return node;

    AUTO_FREE char *own = strdup(path);
    Node *parent = cgroup_ascend(path) ? occupy_cgroup(placing, control, path) : NULL;
    placing->failed |= !own;
    return own ? occupy(placing, (NodePlace){control, own}, parent) : NULL;
}

static Node *occupy_for(Placing *placing, const ScannedThread *thread, const char *control) {
    char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s", or_empty(thread->cgroup));
    Node *node = thread->cgroup ? occupy_cgroup(placing, control, path) : NULL;
    if (!thread->process || !placing->is_target(placing, thread->process, true))
        return node;
    return occupy(placing, (NodePlace){control, node ? node->place.cgroup : "", thread->process},
                  node);
}

static bool has_group(const ResctrlGroups *groups, uint64_t serial) {
    FOREACH(group, groups->items, groups->n)
        if (group->serial == serial)
            return true;
    return false;
}

int placing_take_scan(Placing *placing, Scan *scan, usec_t now) {
    placing_done(placing);
    placing->groups = TAKE_STRUCT(scan->groups);
    placing->threads = calloc(scan->n_threads + 1, sizeof(PlacedThread));
    if (!placing->threads)
        return -ENOMEM;
    placing->scans++;
    placing->astray = placing->failed = false;

    /* A group goes with its control group, or by another's hand. */
    TAILQ_EACH(node, &placing->tree.nodes, link)
        if (node->serial != 0 && !has_group(&placing->groups, node->serial))
            node_lost_group(node, now);

    TAILQ_EACH(node, &placing->tree.nodes, link)
        node->stray_scans -= node->stray_scans > 0;
    tree_begin(&placing->tree);
    FOREACH(thread, scan->threads, scan->n_threads) {
        const ResctrlGroup *group = thread->group;
        const char *control = group ? group->control : ROOT_GROUP;
        Node *node = occupy_for(placing, thread, control);

        if (!group || !group->monitor || group->serial != 0)
            placing->threads[placing->n_threads++] =
                (PlacedThread){thread->tid, control, node, group ? group->serial : 0};
        else if (node)
            node->has_foreign_threads = true;
    }
    return placing->failed ? -ENOMEM : 0;
}

static uint64_t destination(const PlacedThread *thread) {
    const Node *host = node_host(thread->node);

    return host ? host->serial : 0;
}

static bool is_due(const Placing *placing, const Node *node) {
    return (node_needs_group(node) || node_must_give_up(node)) && node->tried != placing->scans;
}

/* A new group is visited once even if no thread is to move, for the first reading. */
bool placing_has_changes(const Placing *placing) {
    TAILQ_EACH(node, &placing->tree.nodes, link)
        if (is_due(placing, node) ||
            (node_state(node) == RMID_ACTIVE && !node->measuring && !placing->astray))
            return true;
    FOREACH(thread, placing->threads, placing->n_threads)
        if (thread->serial != destination(thread))
            return true;
    return false;
}

/* Removing a group hands its threads back without a write to the control group's `tasks`. */
static bool is_removed(const Visit *visit, uint64_t serial) {
    FOREACH(task, visit->existing, visit->n_existing)
        if (task->serial == serial)
            return task->remove;
    return false;
}

static int add_moves(Placing *placing, Visit *visit) {
    FOREACH(thread, placing->threads, placing->n_threads) {
        uint64_t from = thread->serial, to = destination(thread);

        thread->serial = to;

        if (from == to || (to == 0 && is_removed(visit, from)))
            continue;
        Move *move = APPEND(visit->moves, visit->n_moves);
        if (!move)
            return -ENOMEM;
        *move = (Move){thread->tid, thread->control, to, from, thread->node};
    }
    return 0;
}

int placing_prepare(Placing *placing, Visit *visit) {
    GroupTask *task;

    TAILQ_EACH(node, &placing->tree.nodes, link) {
        if (node->serial == 0)
            continue;
        if (!(task = APPEND(visit->existing, visit->n_existing)))
            return -ENOMEM;
        *task = (GroupTask){node, node->serial, is_due(placing, node), .result = 1};
        node->tried = task->remove ? placing->scans : node->tried;
    }

    TAILQ_EACH(lease, &placing->tree.pool->users, link) {
        if (!is_due(placing, node_of(lease)))
            continue;
        if (!(task = APPEND(visit->wanted, visit->n_wanted)))
            return -ENOMEM;
        *task = (GroupTask){node_of(lease), ++placing->serials, .result = 1};
        task->node->tried = placing->scans;
    }
    return add_moves(placing, visit);
}

/* The hardware starts again after a gap, and older kernels take that for a wrap. So the first value
 * after one is only a baseline. */
static void take_difference(CacheReading *fresh, CacheReading *baseline, const CacheReading *old) {
    *baseline = *fresh;
    for (Feature feature = TOTAL_BYTES; feature < N_FEATURES; feature++) {
        bool was_valid = old && (old->valid & FEATURE_BIT(feature)),
             is_valid = fresh->valid & FEATURE_BIT(feature);

        fresh->values[feature] =
            was_valid && is_valid
                ? counter_delta(old->values[feature], fresh->values[feature], DECREASE_REBASES)
                : 0;
    }
}

void placing_take_readings(Visit *visit) {
    FOREACH(task, visit->existing, visit->n_existing) {
        CLEANUP(cache_readings_done) CacheReadings baseline = {0};
        Node *node = task->node;

        cache_readings_done(&node->fresh);
        node->fresh = TAKE_STRUCT(task->readings);
        FOREACH(fresh, node->fresh.items, node->fresh.n) {
            CacheReading *slot = APPEND(baseline.items, baseline.n), unkept;

            take_difference(fresh, slot ? slot : &unkept,
                            cache_readings_find(&node->baseline, fresh->cache));
        }
        cache_readings_done(&node->baseline);
        node->baseline = TAKE_STRUCT(baseline);
    }
}

void placing_take_results(Placing *placing, const Visit *visit) {
    placing->astray |= visit->n_moves > 0 && (visit->locked_out || visit->failure);

    FOREACH(task, visit->existing, visit->n_existing) {
        cache_readings_done(&task->node->fresh);
        if (task->remove && task->result == 0)
            node_lost_group(task->node, visit->read_at);
        else if (node_must_give_up(task->node))
            task->node->measuring = false;
        else
            task->node->measuring |= !placing->astray;
    }

    FOREACH(task, visit->wanted, visit->n_wanted)
        if (task->result == 0)
            node_got_group(task->node, task->serial, visit->read_at);
        else
            task->node->in_limbo = task->result == -EBUSY;
    for (size_t i = visit->n_wanted; i-- > 0;)
        if (visit->wanted[i].result == -ENOSPC)
            tree_refuse(&placing->tree, visit->wanted[i].node, visit->read_at);
}

void placing_mark_strays(const Visit *visit) {
    FOREACH(move, visit->moves, visit->n_moves) {
        if (!move->made && move->node)
            move->node->stray_scans = 2;
        FOREACH(task, visit->existing, move->made ? 0 : visit->n_existing)
            if (task->serial == move->from)
                task->node->stray_scans = 2;
    }
}

void placing_done(Placing *placing) {
    resctrl_groups_done(&placing->groups);
    free(TAKE_PTR(placing->threads));
    placing->n_threads = 0;
}
