/* SPDX-License-Identifier: MIT */
/* Who has the counters when, and the counts and times that follow from it. */
#include "clock.h"
#include "model.h"

/* The kernel rotates once in each of its ticks, and Debian's has 250 a second. */
#define SLICE (4 * MSEC)
/* More than a PMU's counters and the largest group together. */
#define PLACED_MAX 4096

#define FOREACH(group, queue)                                         \
    for (GroupList *list = &(queue)->of_cpu; list;                    \
         list = list == &(queue)->of_cpu ? &(queue)->of_tasks : NULL) \
        TAILQ_FOREACH(group, list, in_queue)

/* The events that have been given a counter so far. */
typedef struct Placed {
    const Event *events[PLACED_MAX];
    size_t n;
} Placed;

/* Of each list of a queue, the group that goes to the back next. NULL if all of that list fit. */
typedef struct Heads {
    Group *of_cpu, *of_tasks;
} Heads;

/* A cgroup's time passes while it runs on the event's CPU, and a task's while it runs at all. */
bool group_is_enabled(const Group *group) {
    const Event *leader = leader_of(group);
    const Target *target = leader->target;

    if (leader->state != STATE_ON)
        return false;
    if (target->kind == TARGET_TASK)
        return task_cpu(target) >= 0;
    return target->kind == TARGET_MACHINE || target->threads[leader->cpu] > 0;
}

static bool wants_to_run(const Group *group) {
    const Event *leader = leader_of(group);

    return group_is_enabled(group) && !group->removed &&
           (leader->target->kind != TARGET_TASK || leader->cpu < 0 ||
            leader->cpu == task_cpu(leader->target));
}

bool group_is_running(const Group *group) {
    return group->pmu ? group->has_counters : wants_to_run(group);
}

/* A group gets counters for all of its members or for none. */
static bool place(Placed *placed, const Group *group) {
    size_t n = placed->n;
    const Event *event;

    TAILQ_FOREACH(event, &group->members, link)
        if (event->pmu == group->pmu && event->state == STATE_ON)
            placed->events[n++] = event;
    if (!group->pmu->driver->fits(group->pmu, placed->events, n))
        return false;
    placed->n = n;
    return true;
}

/* The leader counts even while it is disabled, and another member does not. */
bool group_could_fit(const Group *group, const Event *event) {
    static const Event *events[PLACED_MAX];
    const Event *member;
    size_t n = 0;

    if (group)
        TAILQ_FOREACH(member, &group->members, link)
            if (member->pmu == event->pmu &&
                (member == leader_of(group) || member->state == STATE_ON))
                events[n++] = member;
    events[n++] = event;
    return event->pmu->driver->fits(event->pmu, events, n);
}

/* The first group that does not fit shuts out all behind it, even those that would fit. Returns the
 * first group of the list if any was left out. */
static Group *place_list(Placed *placed, GroupList *list, bool pinned) {
    Group *group, *first = NULL;
    bool full = false;

    TAILQ_FOREACH(group, list, in_queue) {
        if (leader_of(group)->attr.pinned != pinned)
            continue;
        group->has_counters = false;
        if (!wants_to_run(group))
            continue;
        if (!first)
            first = group;
        full = full || !place(placed, group);
        group->has_counters = !full;
        if (full && pinned)
            leader_of(group)->state = STATE_ERROR;
    }
    return full ? first : NULL;
}

/* Pinned groups come before the others, and within each sort the CPU's come before a task's. */
static Heads schedule(Queue *queue) {
    static Placed placed;
    Heads heads;

    placed.n = 0;
    (void)place_list(&placed, &queue->of_cpu, true);
    (void)place_list(&placed, &queue->of_tasks, true);
    heads.of_cpu = place_list(&placed, &queue->of_cpu, false);
    heads.of_tasks = place_list(&placed, &queue->of_tasks, false);
    return heads;
}

static void send_to_back(GroupList *list, Group *group) {
    if (!group)
        return;
    TAILQ_REMOVE(list, group, in_queue);
    TAILQ_INSERT_TAIL(list, group, in_queue);
}

static void run_until(Queue *queue, uint64_t time) {
    Group *group;

    FOREACH(group, queue)
        if (group->has_counters)
            group->ran += time - queue->updated_at;
    queue->updated_at = time;
}

/* The order is again what it was at the mark, so all whole rounds up to now are like that one. */
static void skip_rounds(Queue *queue, uint64_t marked_at) {
    uint64_t length = queue->updated_at - marked_at;
    uint64_t rounds = (clock_now() - queue->updated_at) / length;
    Group *group;

    FOREACH(group, queue)
        group->ran += rounds * (group->ran - group->ran_at_mark);
    queue->updated_at += rounds * length;
}

static void take_turns(Queue *queue) {
    Heads heads = schedule(queue), mark = {0};
    uint64_t marked_at = 0;
    Group *group;

    while (heads.of_cpu || heads.of_tasks) {
        uint64_t end_of_slice = (queue->updated_at / SLICE + 1) * SLICE;

        if (end_of_slice > clock_now())
            break;
        run_until(queue, end_of_slice);
        send_to_back(&queue->of_cpu, heads.of_cpu);
        send_to_back(&queue->of_tasks, heads.of_tasks);
        heads = schedule(queue);
        if (marked_at == 0) {
            mark = heads;
            marked_at = end_of_slice;
            FOREACH(group, queue)
                group->ran_at_mark = group->ran;
        } else if (heads.of_cpu == mark.of_cpu && heads.of_tasks == mark.of_tasks)
            skip_rounds(queue, marked_at);
    }
    run_until(queue, clock_now());
}

/* Adds the time since the last update, of which the group was counting for `running`. */
static void accrue(Group *group, uint64_t running) {
    uint64_t elapsed = clock_now() - group->updated_at;
    Event *event;

    group->updated_at = clock_now();
    if (elapsed == 0 || !group_is_enabled(group))
        return;
    TAILQ_FOREACH(event, &group->members, link) {
        if (event->state != STATE_ON)
            continue;
        __uint128_t billionths = (__uint128_t)event_rate(event) * running + event->billionths;

        event->value += (uint64_t)(billionths / SECOND);
        event->billionths = (uint64_t)(billionths % SECOND);
        event->enabled += elapsed;
        event->running += running;
    }
}

void queue_update(Queue *queue) {
    Group *group;

    take_turns(queue);
    FOREACH(group, queue) {
        accrue(group, group->ran);
        group->ran = 0;
    }
}

void group_update(Group *group) {
    if (group->queue)
        queue_update(group->queue);
    else
        accrue(group, group_is_running(group) ? clock_now() - group->updated_at : 0);
}

void update_all_groups(void) {
    static uint64_t updated_at;
    Group *group;

    if (updated_at == clock_now())
        return;
    updated_at = clock_now();
    TAILQ_FOREACH(group, &all_groups, in_all)
        if (group->updated_at != updated_at)
            group_update(group);
}
