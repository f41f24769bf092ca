/* SPDX-License-Identifier: MIT */
#include "perf/plan/groups.h"

#include "perf/counting/syscall.h"

/* Not counting leaders, which only some of the PMUs that a group is opened on may have. */
static size_t count_written(const PlannedEvent *events, size_t n) {
    const EventSpec *last = NULL;
    size_t written = 0;

    FOREACH(event, events, n)
        if (event->role != ROLE_LEADER && event->written != last) {
            last = event->written;
            written++;
        }
    return written;
}

/* Moves an event to an earlier place, and keeps the order of the rest. */
static void move_up(PlannedEvent *to, PlannedEvent *from) {
    PlannedEvent moved = *from;

    memmove(to + 1, to, (size_t)(from - to) * sizeof(PlannedEvent));
    *to = moved;
}

/* The kernel can count a software event in a hardware group, but only while that has its counters,
 * and most other PMUs cannot share a group at all. So each collector's events form their own. */
static bool are_in_one_group(const PlannedEvent *a, const PlannedEvent *b) {
    return a->group == b->group && (a->group >= FITTED_GROUPS || a->collector == b->collector);
}

static bool are_fellows(const PlannedEvent *a, const PlannedEvent *b) {
    return a->group == b->group && a->pmu_identity == b->pmu_identity;
}

static bool has_follower(const Plan *plan, const PlannedEvent *leader) {
    FOREACH(other, plan->events, plan->n_events)
        if (other->role == ROLE_FOLLOWER && are_fellows(other, leader))
            return true;
    return false;
}

static bool is_spare_leader(const Plan *plan, const PlannedEvent *hidden) {
    FOREACH(other, plan->events, plan->n_events)
        if (other->role == ROLE_LEADER && are_fellows(other, hidden) &&
            (other->metric || other < hidden))
            return true;
    return !has_follower(plan, hidden);
}

/* Each of these events has one counter, so one that is named again needs another group. A follower
 * takes its hidden leader along, which is the next event. */
static void move_if_repeated(const Plan *plan, PlannedEvent *event) {
    for (const PlannedEvent *other = plan->events; other < event; other++)
        if (other->metric && are_fellows(other, event) && streq(other->code->key, event->code->key))
            event->group += IMPLIED_GROUPS_STEP;
    if (event->role == ROLE_FOLLOWER)
        event[1].group = event->group;
}

void settle_roles(Plan *plan) {
    PlannedEvent *end = plan->events + plan->n_events;

    FOREACH(event, plan->events, plan->n_events)
        if (event->metric && event->group >= IMPLIED_GROUPS)
            move_if_repeated(plan, event);
    FOREACH(event, plan->events, plan->n_events)
        if (event->name && is_hidden(event) && is_spare_leader(plan, event))
            planned_event_done(event);
        else if (event->role == ROLE_LEADER && event->group >= IMPLIED_GROUPS &&
                 !has_follower(plan, event))
            event->group = 0;
    FOREACH(event, plan->events, plan->n_events)
        for (PlannedEvent *next = event + 1; event->group != 0 && next < end; next++)
            if (are_in_one_group(next, event)) {
                move_up(event + 1, next);
                break;
            }
}

static Failure *find_group_failure(const PlannedEvent *members, size_t n, size_t n_written) {
    FOREACH(member, members, n)
        if (member->failure)
            return failure_new(member->failure->reason, member->failure->error,
                               member->failure->remedy, "%s, of its group, failed: %s",
                               member->name, member->failure->cause);
    if (n > GROUP_MEMBERS_MAX)
        return failure_new(REASON_INVALID, 0, "split the group",
                           "its group has %zu events, and the kernel allows %d", n,
                           GROUP_MEMBERS_MAX);

    bool apart = count_written(members, n) < n_written;
    FOREACH(member, members, n)
        apart |= member->cpu_map != members->cpu_map;
    return apart ? failure_new(REASON_INVALID, 0, "split the group",
                               "the events of its group are not all on one PMU")
                 : NULL;
}

static void fail_group(PlannedEvent *members, size_t n, Failure *failure) {
    /* One that is served for other groups too is counted alone instead. */
    FOREACH(member, members, n)
        if (!member->failure && (!member->written->has_repeats || member->role != ROLE_ANY))
            planned_event_fail(member, failure);
    failure_unref(failure);
}

static int form_group(PlannedEvent *members, size_t n, size_t n_written) {
    Failure *failure = find_group_failure(members, n, n_written);
    uint64_t hash = 1;

    if (failure) {
        fail_group(members, n, failure);
        return 0;
    }

    FOREACH(member, members, n)
        if (member->role == ROLE_LEADER)
            move_up(members, member);

    /* A digest of the members, since every counter's key holds it. */
    FOREACH(member, members, n)
        hash = hash_text(hash, member->code->key);
    members->group_size = n;
    FOREACH(member, members, n)
        members->scope = MAX(members->scope, member->scope);
    FOREACH(member, members, n)
        member->scope = members->scope;
    for (size_t i = 0; i < n; i++)
        if (!(members[i].group_key = format_text("{%jx}%zu", (uintmax_t)hash, i)))
            return -ENOMEM;
    return 0;
}

/* A group that is written once is opened once for each PMU that it matches. */
static int form_on_each_pmu(PlannedEvent *events, size_t n) {
    size_t n_written = events->group >= FITTED_GROUPS ? 0 : count_written(events, n);

    FOREACH(event, events, n)
        if (event->failure && event->pmu_identity == 0) {
            fail_group(events, n, find_group_failure(event, 1, 1));
            return 0;
        }

    for (size_t start = 0, end; start < n; start = end) {
        for (size_t i = end = start + 1; i < n; i++)
            if (events[i].pmu_identity == events[start].pmu_identity)
                move_up(events + end++, events + i);
        int r = form_group(events + start, end - start, n_written);
        if (r < 0)
            return r;
    }
    return 0;
}

int form_groups(Plan *plan) {
    int r = 0;

    for (size_t start = 0, end; r >= 0 && start < plan->n_events; start = end) {
        PlannedEvent *first = &plan->events[start];

        for (end = start + 1; end < plan->n_events && are_in_one_group(&plan->events[end], first);)
            end++;
        if (first->group != 0)
            r = form_on_each_pmu(first, end - start);
    }
    return r;
}
