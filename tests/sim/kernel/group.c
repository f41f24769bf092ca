/* SPDX-License-Identifier: MIT */
/* Which events are in which group, and which group is in which queue. */
#include "clock.h"
#include "model.h"

GroupList all_groups = TAILQ_HEAD_INITIALIZER(all_groups);

static void move_to(Group *group, Queue *queue) {
    bool of_task = leader_of(group)->target->kind == TARGET_TASK;

    if (queue == group->queue)
        return;
    group_update(group);
    if (group->queue)
        TAILQ_REMOVE(of_task ? &group->queue->of_tasks : &group->queue->of_cpu, group, in_queue);
    group->queue = queue;
    group->has_counters = false;
    if (!queue)
        return;
    queue_update(queue);
    TAILQ_INSERT_TAIL(of_task ? &queue->of_tasks : &queue->of_cpu, group, in_queue);
}

/* An event that is not tied to a CPU goes where its task goes. */
void group_requeue(Group *group) {
    const Event *leader = leader_of(group);
    int cpu = leader->cpu >= 0 ? leader->cpu : task_cpu(leader->target);

    move_to(group, group->pmu && cpu >= 0 && !group->removed ? &group->pmu->queues[cpu] : NULL);
}

static Group *group_new(void) {
    Group *group = allocate(sizeof(Group));

    TAILQ_INIT(&group->members);
    group->updated_at = clock_now();
    TAILQ_INSERT_TAIL(&all_groups, group, in_all);
    return group;
}

void group_join(Group *group, Event *event) {
    if (group)
        group_update(group);
    else
        group = group_new();
    event->group = group;
    TAILQ_INSERT_TAIL(&group->members, event, link);
    group->n_members++;
    if (event->pmu->driver->fits)
        group->pmu = event->pmu;
    group_requeue(group);
}

void group_dissolve(Group *group) {
    group_update(group);
    for (Event *sibling; (sibling = TAILQ_NEXT(leader_of(group), link));) {
        TAILQ_REMOVE(&group->members, sibling, link);
        group->n_members--;
        group_join(NULL, sibling);
        sibling->group->removed = group->removed;
        group_requeue(sibling->group);
    }
}

/* When the leader leaves, the others count on, each by itself. */
void group_leave(Event *event) {
    Group *group = event->group;

    group_update(group);
    if (event != leader_of(group)) {
        TAILQ_REMOVE(&group->members, event, link);
        group->n_members--;
        return;
    }
    group_dissolve(group);
    move_to(group, NULL);
    TAILQ_REMOVE(&all_groups, group, in_all);
    free(group);
}
