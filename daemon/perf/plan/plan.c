/* SPDX-License-Identifier: MIT */
#include "perf/plan/plan.h"

#include "perf/counting/syscall.h"

static void planned_event_done(PlannedEvent *event) {
    free(event->name);
    free(event->metric);
    free(event->help);
    free(event->title);
    free(event->unit);
    free(event->labels);
    free(event->group_key);
    free(event->matched);
    failure_unref(event->failure);
    event_code_unref(event->code);
    event_code_unref(event->in_interrupts);
    *event = (PlannedEvent){0};
}

void planned_event_fail(PlannedEvent *event, Failure *failure) {
    PlannedEvent failed = {
        .name = TAKE_PTR(event->name),
        .optional = event->optional,
        .failure = failure_ref(failure),
        .written = event->written,
        .group = event->written->group,
        .pmu_identity = event->pmu_identity,
    };

    planned_event_done(event);
    *event = failed;
}

static void plan_free(Plan *plan) {
    FOREACH(event, plan->events, plan->n_events)
        planned_event_done(event);
    FOREACH(cpu_map, plan->cpu_maps, plan->n_cpu_maps)
        cpu_map_free(*cpu_map);
    FOREACH(need, plan->needs, plan->n_needs)
        free(*need);
    FOREACH(watch, plan->watches, plan->n_watches)
        watch->release(watch->data);
    free(plan->events);
    free(plan->cpu_maps);
    free(plan->needs);
    free(plan->watches);
    free(plan);
}
DEFINE_REFERENCES(Plan, plan, plan_free)

static int compare_series(const void *a, const void *b) {
    const PlannedEvent *x = *(PlannedEvent *const *)a, *y = *(PlannedEvent *const *)b;
    int order = strcmp(x->metric, y->metric);

    if (order == 0)
        order = labels_compare(x->labels, y->labels);
    /* Of two that are the same, a group's member is the one to keep. */
    if (order == 0)
        order = (y->written->group != 0) - (x->written->group != 0);
    return order != 0 ? order : (x > y) - (x < y);
}

/* The event of the same series that counts the same, if there is one. */
static bool has_twin(PlannedEvent *const *earlier, size_t n, const PlannedEvent *event) {
    FOREACH(other, earlier, n)
        if ((*other)->code && streq((*other)->code->key, event->code->key))
            return true;
    return false;
}

/* Globs may overlap. Two events that would feed one series must not both be added to it. */
static int settle_clashes(Plan *plan) {
    AUTO_FREE PlannedEvent **sorted = calloc(plan->n_events + 1, sizeof(PlannedEvent *));
    size_t n = 0;

    if (!sorted)
        return -ENOMEM;
    FOREACH(event, plan->events, plan->n_events)
        if (event->metric)
            sorted[n++] = event;
    qsort(sorted, n, sizeof(PlannedEvent *), compare_series);

    for (size_t i = 1, kept = 0; i < n; i++) {
        const PlannedEvent *first = sorted[kept];
        PlannedEvent *event = sorted[i];

        if (!streq(first->metric, event->metric) ||
            labels_compare(first->labels, event->labels) != 0)
            kept = i;
        else if (has_twin(sorted + kept, i - kept, event) && event->written->group == 0)
            planned_event_done(event);
        else if (first->written != event->written || !streq(first->matched, event->matched)) {
            AUTO_FAILURE Failure *failure =
                failure_new(REASON_INVALID, 0, "rename one of them with event.NAME or name=",
                            "its metric %s is already that of %s", event->metric, first->name);

            planned_event_fail(event, failure);
        }
    }
    return 0;
}

static bool has_namesake(const Plan *plan, const PlannedEvent *event) {
    FOREACH(other, plan->events, plan->n_events)
        if (other != event && other->name && streq(other->name, event->name))
            return true;
    return false;
}

/* Closes the gaps that planned_event_done() has left. */
static void compact(Plan *plan) {
    size_t used = 0;

    FOREACH(event, plan->events, plan->n_events)
        if (event->name)
            plan->events[used++] = *event;
    plan->n_events = used;
}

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

/* Leaves each group of followers one leader, and makes neighbours of an implied group's members. */
static void settle_roles(Plan *plan) {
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
        for (PlannedEvent *next = event + 1; event->group >= IMPLIED_GROUPS && next < end; next++)
            if (next->group == event->group) {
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
    FOREACH(member, members, n)
        if (!member->failure)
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
static int form_groups(PlannedEvent *events, size_t n) {
    size_t n_written = events->group >= IMPLIED_GROUPS ? 0 : count_written(events, n);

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

int plan_tidy(Plan *plan) {
    int r = settle_clashes(plan);

    settle_roles(plan);
    compact(plan);

    for (size_t start = 0, end; r >= 0 && start < plan->n_events; start = end) {
        unsigned group = plan->events[start].group;

        for (end = start + 1; end < plan->n_events && plan->events[end].group == group;)
            end++;
        if (group != 0)
            r = form_groups(plan->events + start, end - start);
    }
    FOREACH(event, plan->events, plan->n_events)
        if (event->fails_if_alone && has_namesake(plan, event))
            planned_event_done(event);
    compact(plan);
    return r;
}

static uint64_t hash_number(uint64_t hash, uint64_t number) {
    return hash_bytes(hash, &number, sizeof(number));
}

static uint64_t hash_event(uint64_t hash, const PlannedEvent *event) {
    const char *texts[] = {event->name,
                           event->metric,
                           event->help,
                           event->group_key,
                           event->failure ? event->failure->cause : event->code->key,
                           event->cpu_map ? event->cpu_map->key : NULL,
                           event->need ? event->need->request.key : NULL};

    FOREACH(text, texts, ELEMENTSOF(texts))
        hash = hash_text(hash, *text);
    hash = hash_bytes(hash, &event->scale, sizeof(event->scale));
    return hash_labels(hash_number(hash, event->scope), event->labels);
}

void plan_seal(Plan *plan) {
    uint64_t hash = 1;

    FOREACH(event, plan->events, plan->n_events) {
        event->first_series = plan->n_series;
        if (event->metric)
            plan->n_series += 2 + event->cpu_map->n_sums;
        hash = hash_event(hash, event);
    }
    FOREACH(cpu_map, plan->cpu_maps, plan->n_cpu_maps)
        FOREACH(place, (*cpu_map)->places, (*cpu_map)->n_places) {
            hash = hash_text(hash_number(hash, (uint64_t)place->cpu), place->name);
            hash = hash_labels(hash, place->labels);
        }
    FOREACH(need, plan->needs, plan->n_needs)
        hash = hash_text(hash, (*need)->request.key);
    FOREACH(watch, plan->watches, plan->n_watches)
        hash = hash_number(hash, watch->identity);
    hash = hash_bytes(hash, &plan->charge_sizes, sizeof(plan->charge_sizes));
    plan->digest = hash_number(hash, plan->charged_kind);
}
