/* SPDX-License-Identifier: MIT */
#include "perf/counting/group.h"

#include "base/timer.h"

/* A CPU's state is in flux for some milliseconds; a loss that keeps recurring is a failure. */
#define LOSSES_TOLERATED 3

/* With room for the threads that start between the scan and the open. */
size_t rows_for(const Workload *workload) {
    return workload->kind == WORKLOAD_PROCESS ? workload->n_threads + workload->n_threads / 4 + 1
                                              : 1;
}

bool needs_clock(const EventCode *code, const Workload *workload, int cpu) {
    return code->traits.sharing == SHARING_MULTIPLEXED && workload->pid != 0 && cpu >= 0;
}

/* A leader has to stay open for its siblings, and a tracepoint that stays open goes on costing. So
 * software events get a dummy to lead them, as soon as there are two. */
size_t batch_cost(size_t n_members, const Counter *counter) {
    return n_members == 1 && counter->code->traits.sharing == SHARING_SOFTWARE ? 2 : 1;
}

static void close_member(const Group *group, size_t index) {
    Member *member = &group->members[index];
    bool slowly = member->code && event_code_closes_slowly(member->code);

    for (size_t row = 0; member->holds > 0; row++, member->holds--)
        budget_close(group->budget,
                     row < group->n_rows ? TAKE_FD(group_fd(group, row, index)->fd) : -1, slowly);
    event_code_unref(TAKE_PTR(member->code));
}

static void do_nothing(Job *job) {
}

static void hardware_closed(Job *job) {
    AUTO_FREE Group *group = CONTAINER_OF(job, Group, closed);
    Services *services = group->budget->services;

    if (--services->hardware_holds == 0 && services->paused)
        timer_set(services->timer, 0);
    resource_release(&group->budget->resource, 1);
}

static void group_free(Group *group) {
    resource_hold(&group->budget->resource, group->holds_hardware);
    /* The leader goes last, or the kernel would reschedule each sibling as a group of its own. */
    for (size_t i = group->n_members; i-- > 0;) {
        close_member(group, i);

        failure_unref(group->members[i].failure);
    }
    workload_unref(group->workload);
    task_ids_done(&group->doubtful);
    free(group->members);
    free(group->slots);
    if (!group->holds_hardware) {
        free(group);
        return;
    }
    group->closed = (Job){.run = do_nothing, .done = hardware_closed};
    work_queue_submit(group->budget->quick, &group->closed);
}

static int add_member(Group *group, Counter *counter) {
    Member *member = APPEND(group->members, group->n_members);

    if (!member)
        return -ENOMEM;
    *member = (Member){.counter = counter,
                       .holds = rows_for(group->workload),
                       .code = counter ? event_code_ref(counter->code) : NULL};
    resource_hold(&group->budget->resource, member->holds);
    return 0;
}

Group *group_new(Budget *budget, GroupKind kind, const Counter *first) {
    Group *group = malloc(sizeof(Group));

    if (!group)
        return NULL;
    *group = (Group){
        .budget = budget,
        .kind = kind,
        .cpu = first->cpu,
        .workload = workload_ref(first->workload),
        .opening = true,
        .has_clock = needs_clock(first->code, first->workload, first->cpu),
        .cpu_generation = cpu_generation(first->cpu),
        .holds_hardware = event_code_is_hardware(first->code),
    };
    budget->services->hardware_holds += group->holds_hardware;
    if (group->has_clock && add_member(group, NULL) < 0)
        group_free(TAKE_PTR(group));
    return group;
}

int group_join(Group *group, Counter *counter) {
    if (group->kind == GROUP_BATCH && batch_cost(group->n_members, counter) > 1) {
        if (add_member(group, NULL) < 0)
            return -ENOMEM;
        group->members[1] = TAKE(group->members[0], group->members[1]);
        group->members[1].counter->member = 1;
    }
    if (add_member(group, counter) < 0)
        return -ENOMEM;
    counter->group = group;
    counter->member = group->n_members - 1;
    counter->state = COUNTER_OPENING;
    group->n_counters++;
    return 0;
}

static void detach(Group *group, Member *member) {
    member->counter->group = NULL;
    member->counter = NULL;
    group->n_counters--;
}

void group_leave(Counter *counter) {
    Group *group = counter->group;

    if (!group)
        return;
    detach(group, &group->members[counter->member]);
    if (group->opening)
        return;
    if (group->n_counters == 0)
        group_free(group);
    else if (counter->member != group->leader)
        close_member(group, counter->member);
}

static Failure *explain_losses(const Counter *counter) {
    if (counter->workload->pid != 0)
        return failure_new(REASON_BUSY, 0, "use per = thread, or count its cgroup",
                           "process %d keeps changing under its counters", counter->workload->pid);
    return failure_on_cpu(
        failure_new(REASON_IO, ENODEV, "bring the CPU online, or check the sysfs setting",
                    "sysfs lists the CPU as online, but the kernel does not count on it"),
        counter->cpu);
}

static void lose(Counter *counter) {
    CLEANUP(failure_unrefp)
    Failure *failure = ++counter->losses > LOSSES_TOLERATED ? explain_losses(counter) : NULL;

    counter_set_state(counter, failure ? COUNTER_FAILED : COUNTER_LOST,
                      failure ? failure : counter->failure);
}

static void pass_on(Group *group, Member *member, Failure *failure) {
    Counter *counter = member->counter;

    if (group->outcome == OUTCOME_TRIED && !failure) {
        accumulator_restart(&counter->accumulator);
        counter_set_state(counter, COUNTER_OPEN, NULL);
        return;
    }
    detach(group, member);
    if (group->outcome == OUTCOME_TRIED)
        counter_set_state(counter, COUNTER_FAILED, failure);
    else if (group->outcome == OUTCOME_GONE)
        counter_set_state(counter, COUNTER_ENDED, NULL);
    else
        lose(counter);
}

void group_opened(Group *group, Failure *failure) {
    group->opening = false;
    group->opened_at = now_usec();
    FOREACH(member, group->members, group->n_members)
        if (member->counter)
            pass_on(group, member, failure ? failure : member->failure);
    if (group->n_counters == 0) {
        group_free(group);
        return;
    }
    for (size_t i = 0; i < group->n_members; i++) {
        Member *member = &group->members[i];
        if (!member->counter && i != group->leader && !(group->has_clock && i == 0))
            close_member(group, i);
        for (; member->holds > group->n_rows; member->holds--)
            budget_close(group->budget, -1, false);
    }
}

void group_abandon(Group *group, Failure *failure) {
    FOREACH(member, group->members, group->n_members) {
        Counter *counter = member->counter;
        if (!counter)
            continue;
        detach(group, member);
        if (failure)
            counter_set_state(counter, COUNTER_FAILED, failure);
        else
            lose(counter);
    }
    group_free(group);
}
