/* SPDX-License-Identifier: MIT */
/* The tree and the placing of threads, against a model of the kernel. */

#include <errno.h>
#include <stdio.h>

#include "collectors/resctrl/placing.h"
#include "targets/cgroups.h"
#include "unit.h"

#define THREADS 40
#define CGROUPS 24
#define RMIDS_MAX 12

static const char *const controls[] = {ROOT_GROUP, "gold"};

typedef struct World {
    char cgroups[CGROUPS][128];
    bool monitored[CGROUPS];
    struct {
        bool alive;
        size_t cgroup, control;
        const char *process;
        uint64_t group;
    } threads[THREADS];

    struct {
        uint64_t serial;
        size_t control;
        usec_t dirty_until;
    } rmids[RMIDS_MAX];
    size_t n_rmids, n_claimed; /* Arm claims more than there are */
    usec_t now, time_slice;

    Resources table;
    Resource *pool;
    Placing placing;
} World;

static bool is_target(Placing *placing, const char *name, bool process) {
    const World *world = CONTAINER_OF(placing, World, placing);

    for (size_t i = 0; !process && i < CGROUPS; i++)
        if (streq(world->cgroups[i], name))
            return world->monitored[i];
    return process;
}

static void change_thread(World *world, size_t i) {
    size_t control = random_below(5) == 0;

    if (!world->threads[i].alive || world->threads[i].control != control)
        world->threads[i].group = 0;
    world->threads[i].alive = random_below(4) != 0;
    world->threads[i].cgroup = random_below(CGROUPS);
    world->threads[i].control = control;
    world->threads[i].process = random_below(6) == 0 ? "db" : NULL;
}

static void world_init(World *world) {
    static const ResourceKind kind = {"rmids", sizeof(Resource), .pooled = true};

    *world = (World){.n_rmids = 1 + random_below(RMIDS_MAX),
                     .now = now_usec(),
                     .time_slice = random_below(2) * 3 * SECOND};
    world->n_claimed = world->n_rmids + (random_below(4) == 0 ? 20 : 0);
    for (size_t i = 0; i < CGROUPS; i++) {
        char parent[100];

        (void)snprintf(parent, sizeof(parent), "%s", i == 0 ? "" : world->cgroups[random_below(i)]);
        (void)snprintf(world->cgroups[i], sizeof(world->cgroups[i]), "%s/%zu", parent, i);
        world->monitored[i] = random_below(4) != 0;
    }
    for (size_t i = 0; i < THREADS; i++)
        change_thread(world, i);
    assert_int_equal(
        resource_acquire(&world->table, &(ResourceRequest){&kind, .name = "r"}, &world->pool), 0);
    world->pool->capacity = 0;
    world->placing.is_target = is_target;
    tree_init(&world->placing.tree, world->pool);
}

static void world_done(World *world) {
    placing_done(&world->placing);
    tree_done(&world->placing.tree);
    resource_release(world->pool, 1);
    assert_int_equal(world->table.index.n, 0);
}

static void scan(World *world) {
    ScannedThread threads[THREADS];
    Scan found = {.groups = {calloc(RMIDS_MAX + 2, sizeof(ResctrlGroup))}, .threads = threads};

    assert_non_null(found.groups.items);
    FOREACH(control, controls, 2)
        found.groups.items[found.groups.n++] = (ResctrlGroup){.control = strdup(*control)};
    FOREACH(rmid, world->rmids, world->n_rmids)
        if (rmid->serial != 0)
            found.groups.items[found.groups.n++] = (ResctrlGroup){
                NULL, strdup(controls[rmid->control]), "own", .serial = rmid->serial};

    FOREACH(thread, world->threads, THREADS) {
        const ResctrlGroup *in = &found.groups.items[thread->control];

        FOREACH(group, found.groups.items, thread->group ? found.groups.n : 0)
            in = group->serial == thread->group ? group : in;
        if (thread->alive)
            threads[found.n_threads++] =
                (ScannedThread){(pid_t)(thread - world->threads), world->cgroups[thread->cgroup],
                                thread->process, in};
    }
    assert_int_equal(placing_take_scan(&world->placing, &found, world->now), 0);
    tree_decide(&world->placing.tree, world->n_claimed, world->time_slice, world->now);
}

static int make(World *world, const GroupTask *task) {
    int result = -ENOSPC;

    FOREACH(rmid, world->rmids, world->n_rmids) {
        if (rmid->serial != 0)
            continue;
        result = -EBUSY;
        if (world->now >= rmid->dirty_until) {
            rmid->serial = task->serial;
            rmid->control = !streq(task->node->place.control, ROOT_GROUP);
            return 0;
        }
    }
    return result;
}

static void remove_group(World *world, uint64_t serial) {
    FOREACH(rmid, world->rmids, world->n_rmids)
        if (rmid->serial == serial) {
            rmid->serial = 0;
            rmid->dirty_until = world->now + random_below(3) * SECOND;
        }
    FOREACH(thread, world->threads, THREADS)
        thread->group = thread->group == serial ? 0 : thread->group;
}

static void visit(World *world) {
    CLEANUP(visit_done) Visit visit = {.read_at = world->now};

    assert_int_equal(placing_prepare(&world->placing, &visit), 0);
    FOREACH(move, visit.moves, visit.n_moves) {
        assert_string_equal(move->control, controls[world->threads[move->tid].control]);
        world->threads[move->tid].group = move->serial;
    }
    FOREACH(task, visit.existing, visit.n_existing)
        if (task->remove) {
            remove_group(world, task->serial);
            task->result = 0;
        }
    FOREACH(task, visit.wanted, visit.n_wanted) {
        task->result = make(world, task);
        assert_true(task->result != -ENOSPC || world->n_claimed > world->n_rmids);
    }
    placing_take_results(&world->placing, &visit);
}

/* Worked out from the names alone, not from the tree's links. */
static uint64_t expected_group(World *world, size_t thread) {
    const char *control = controls[world->threads[thread].control],
               *process = world->threads[thread].process;
    char path[128];

    (void)snprintf(path, sizeof(path), "%s", world->cgroups[world->threads[thread].cgroup]);
    for (bool more = true; more;) {
        bool monitored = is_target(&world->placing, path, false), top = !path[1];
        const Node *own =
            process && (monitored || top)
                ? tree_find(&world->placing.tree,
                            (NodePlace){control, monitored ? path : "", TAKE_PTR(process)})
                : NULL;
        const Node *node =
            monitored ? tree_find(&world->placing.tree, (NodePlace){control, path}) : NULL;

        if (own && node_state(own) == RMID_ACTIVE)
            return own->serial;
        if (node && node_state(node) == RMID_ACTIVE)
            return node->serial;
        more = cgroup_ascend(path);
    }
    return 0;
}

static void pass_a_second(World *world) {
    size_t groups = 0, active = 0;
    const Node *node;

    world->now += SECOND;
    scan(world);
    for (int visits = 0; placing_has_changes(&world->placing); visits++) {
        assert_true(visits < 3);
        visit(world);
    }

    FOREACH(rmid, world->rmids, world->n_rmids)
        groups += rmid->serial != 0;
    TAILQ_FOREACH(node, &world->placing.tree.nodes, link) {
        active += node_state(node) == RMID_ACTIVE;
        assert_true(node->has_threads || node->serial == 0);
    }
    assert_int_equal(groups, active);
    assert_true(groups <= world->pool->capacity);
    for (size_t i = 0; i < THREADS; i++)
        if (world->threads[i].alive)
            assert_int_equal(world->threads[i].group, expected_group(world, i));
}

TEST(each_thread_runs_under_its_lowest_active_ancestor) {
    for (int run = 0; run < 100; run++) {
        World world;

        world_init(&world);
        for (int second = 0; second < 50; second++) {
            for (uint64_t n = random_below(6); n > 0; n--)
                change_thread(&world, random_below(THREADS));
            world.monitored[random_below(CGROUPS)] ^= random_below(4) == 0;
            pass_a_second(&world);
        }
        world_done(&world);
    }
}

TEST(with_rotation_no_workload_starves) {
    for (int run = 0; run < 40; run++) {
        World world;
        const Node *node;

        world_init(&world);
        world.time_slice = 3 * SECOND;
        pass_a_second(&world);

        /* A time_slice, the longest drain and a scan, for each node; half the RMIDs may be changing
         * hands. */
        bool had_slice[THREADS * CGROUPS] = {0};
        for (size_t n = (world.placing.tree.index.n * 2 / world.n_rmids + 2) * 6; n > 0; n--) {
            size_t i = 0;

            TAILQ_FOREACH(node, &world.placing.tree.nodes, link)
                had_slice[i++] |= node_state(node) == RMID_ACTIVE;
            pass_a_second(&world);
        }
        FOREACH(time_slice, had_slice, world.placing.tree.index.n)
            assert_true(*time_slice);
        world_done(&world);
    }
}

TEST(a_freed_rmid_goes_to_the_longest_waiter) {
    for (int run = 0; run < 100; run++) {
        World world;

        world_init(&world);
        world.time_slice = 0;
        world.n_claimed = world.n_rmids;
        pass_a_second(&world);
        if (!TAILQ_EMPTY(&world.pool->waiters)) {
            const Node *longest = node_of(TAILQ_FIRST(&world.pool->waiters));

            world.n_claimed = world.n_rmids = MIN(world.n_rmids + 1, RMIDS_MAX);
            pass_a_second(&world);
            assert_true(node_state(longest) == RMID_ACTIVE || world.n_rmids == RMIDS_MAX);
        }
        world_done(&world);
    }
}
