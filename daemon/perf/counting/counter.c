/* SPDX-License-Identifier: MIT */
#include "perf/counting/counter.h"

#include "perf/counting/diagnose.h"

/* Long enough for the kernel to have rotated through a few hundred events. */
#define NEVER_RAN_NS UINT64_C(900000000)
/* One that has run may only be waiting for another program to end. */
#define STARVED_NS UINT64_C(10000000000)

/* A CPU's state is in flux for some milliseconds; a loss that keeps recurring is a failure. */
#define LOSSES_TOLERATED 3
/* A hypervisor call that fails reads as 0, and the next good one makes up for it. A count that
 * stays down cannot be told from one that will jump back, so only a new counter can follow it. The
 * sum over a process's threads dips for as long as some are exiting. */
#define DIPS_TOLERATED 1
#define DIPS_TOLERATED_IN_PROCESS 100

#define TO(state) (1U << COUNTER_##state)

static const unsigned transitions[] = {
    [COUNTER_WANTED] = TO(WANTED) | TO(WAITING) | TO(PAUSED) | TO(OPENING) | TO(FAILED),
    [COUNTER_WAITING] = TO(WANTED) | TO(WAITING) | TO(PAUSED) | TO(FAILED),
    [COUNTER_PAUSED] = TO(WANTED),
    [COUNTER_OPENING] = TO(PAUSED) | TO(OPEN) | TO(LOST) | TO(FAILED) | TO(ENDED),
    [COUNTER_OPEN] = TO(WANTED) | TO(WAITING) | TO(PAUSED) | TO(OPEN) | TO(LOST) | TO(FAILED),
    [COUNTER_LOST] = TO(WANTED) | TO(PAUSED),
    [COUNTER_FAILED] = TO(WANTED),
    [COUNTER_ENDED] = 0,
};

static const CounterOps *ops_of(const Counter *counter) {
    return counter->code->traits.ops;
}

static void leave_group(Counter *counter) {
    if (counter->group)
        group_remove(TAKE_PTR(counter->group), counter->member);
}

static int switch_on(Resource *resource, void *code) {
    Counter *counter = (Counter *)resource;

    counter->code = event_code_ref(code);
    counter->accumulator.scaled = counter->code->traits.sharing == SHARING_MULTIPLEXED;
    counter->accumulator.gauge = counter->code->traits.gauge;
    counter->accounted_at = now_usec();
    return 0;
}

static void switch_off(Resource *resource) {
    Counter *counter = (Counter *)resource;

    assert(LIST_EMPTY(&counter->accumulator.parts));
    leave_group(counter);
    if (ops_of(counter))
        ops_of(counter)->release(counter, true);
    event_code_unref(counter->code);
    failure_unref(counter->failure);
    workload_unref(counter->workload);
}

static const char *state_of(const Resource *resource) {
    const Counter *counter = (const Counter *)resource;

    if (counter->state == COUNTER_OPEN)
        return "on";
    if (counter->state == COUNTER_PAUSED)
        return "paused";
    if (counter->state == COUNTER_ENDED)
        return "ended";
    if (counter->failure)
        return "failed";
    return counter->state == COUNTER_WAITING ? "waiting" : "starting";
}

static char *key_of(const EventCode *code, const Workload *workload, const Place *place,
                    const char *group_key) {
    return format_text("%s@%s%s %s", workload->key.text, place->name, or_empty(group_key),
                       code->key);
}

bool counter_exists(const Resources *resources, const EventCode *code, const Workload *workload,
                    const Place *place, const char *group_key) {
    AUTO_FREE char *key = key_of(code, workload, place, group_key);

    return key && index_find(&resources->index, key);
}

int counter_lease(Lease *lease, Resources *resources, ResourceUser *user, EventCode *code,
                  Workload *workload, const Place *place, const char *group_key) {
    static const ResourceKind kind = {"counter", sizeof(Counter), .switch_on = switch_on,
                                      .switch_off = switch_off, .state = state_of};
    AUTO_FREE char *key = key_of(code, workload, place, group_key);
    AUTO_BUFFER Buffer name = {0};

    buffer_printf(&name, "%s@%s", code->name, place->name);
    if (workload->kind != WORKLOAD_MACHINE)
        buffer_printf(&name, " %s", workload->name);
    if (workload->pid != 0)
        buffer_printf(&name, "[%d]", workload->tid != 0 ? workload->tid : workload->pid);
    if (!key || !buffer_text(&name))
        return -ENOMEM;

    int r = lease_take(lease, resources,
                       &(ResourceRequest){&kind, key, name.data, .argument = code}, user);
    if (r >= 0 && !counter_of(lease)->workload) {
        counter_of(lease)->workload = workload_ref(workload);
        counter_of(lease)->cpu = place->cpu;
    }
    return r;
}

static void add_sample(Counter *counter, SampleKind kind, Reading reading) {
    Sample sample = {kind, reading, counter->failure || counter->state == COUNTER_PAUSED,
                     counter->code->traits.restarts ? DECREASE_RESTARTS : DECREASE_PASSES};

    if (ops_of(counter))
        ops_of(counter)->add_sample(counter, sample);
    else
        accumulator_add(&counter->accumulator, &sample);
    if (counter->state == COUNTER_OPEN) {
        Member *member = &counter->group->members[counter->member];

        member->may_skip = kind == SAMPLE_READING && !event_code_is_hardware(counter->code) &&
                           counter->accumulator.state == PART_MEASURED;
        member->skipped = reading.value;
    }
}

void counter_account_wait(Counter *counter) {
    bool is_outage = counter->state == COUNTER_PAUSED ||
                     (counter->failure && counter->failure->reason != REASON_NEVER_RAN);
    usec_t now = now_usec(), waited = now - counter->accounted_at;

    counter->accounted_at = now;
    add_sample(counter, is_outage ? SAMPLE_UNCOUNTED : SAMPLE_INCREMENT,
               (Reading){.enabled = waited * 1000});
}

/* Whether its enabled time goes on although it is closed. */
static bool is_waiting(const Counter *counter) {
    return counter->state == COUNTER_PAUSED || (counter->state != COUNTER_OPEN && ops_of(counter));
}

void counter_set_state(Counter *counter, CounterState state, Failure *failure) {
    bool opens = state == COUNTER_OPEN && counter->state == COUNTER_OPENING;

    assert(!in_job() && (transitions[counter->state] & 1U << state));
    if (state == COUNTER_PAUSED)
        counter->accounted_at = now_usec();
    counter->state = state;
    counter->dips = 0;
    failure_set(&counter->failure, failure);
    if (state != COUNTER_OPENING && state != COUNTER_OPEN)
        leave_group(counter);
    if (ops_of(counter) && (state == COUNTER_FAILED || state == COUNTER_PAUSED))
        ops_of(counter)->release(counter, false);

    if (is_waiting(counter))
        counter_account_wait(counter);
    else
        add_sample(counter, opens ? SAMPLE_BASELINE : SAMPLE_MISSED, (Reading){0});
    if (state != COUNTER_OPENING)
        resource_notify_users(&counter->resource);
}

static void acquire_hardware(Counter *counter, const SectionConfig *section) {
    if (ops_of(counter) && ops_of(counter)->acquire(counter, section) < 0)
        counter_set_state(counter, COUNTER_FAILED, failure_from_errno(-ENOMEM, "opening"));
}

void counter_confirm(Counter *counter, Workload *workload, const Place *place,
                     const SectionConfig *section) {
    (void)workload_ref(workload);
    workload_unref(counter->workload);
    counter->workload = workload;
    counter->cpu = place->cpu;
    if (counter->state == COUNTER_LOST || counter->state == COUNTER_FAILED)
        counter_set_state(counter, COUNTER_WANTED, counter->failure);
    if (counter->state != COUNTER_PAUSED && counter->state != COUNTER_ENDED)
        acquire_hardware(counter, section);
}

int counter_join(Counter *counter, Group *group) {
    int r = group_add(group, counter, counter->code);

    if (group->n_members > 1 && group->members[1].counter)
        group->members[1].counter->member = 1;
    if (r < 0)
        return r;
    counter->group = group;
    counter->member = group->n_members - 1;
    counter_set_state(counter, COUNTER_OPENING, counter->failure);
    return 0;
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

static Failure *explain_dips(int cpu) {
    return failure_on_cpu(
        failure_new(
            REASON_IO, 0, "see the kernel's log (dmesg); pmud opens it again by itself",
            "a count fell or leapt and did not return, so what it counted meanwhile is lost"),
        cpu);
}

static Failure *explain_unreadable(const Group *group) {
    if (group->error == -ERANGE)
        return explain_dips(group->cpu);
    return failure_on_cpu(
        group->error == -ENODATA
            ? failure_new(REASON_IO, 0, "see the kernel's log (dmesg); pmud tries again by itself",
                          "the kernel has stopped the counter")
            : failure_from_errno(group->error, "reading the counter"),
        group->cpu);
}

/* Its group is no longer sound. */
static void give_up_group(Counter *counter) {
    const Group *group = counter->group;
    AUTO_FAILURE Failure *failure = NULL;

    if (group->status == GROUP_GONE) {
        counter_set_state(counter, COUNTER_ENDED, NULL);
        return;
    }
    if (group->proven)
        counter->losses = 0;
    if (group->status == GROUP_UNREADABLE)
        failure = explain_unreadable(group);
    else if (++counter->losses > LOSSES_TOLERATED)
        failure = explain_losses(counter);
    counter_set_state(counter, failure ? COUNTER_FAILED : COUNTER_LOST,
                      failure ? failure : counter->failure);
}

void counter_opened(Counter *counter, Failure *failure) {
    /* That it opens does not show that it will run this time. */
    bool never_ran =
        counter->failure && counter->failure->reason == REASON_NEVER_RAN && !ops_of(counter);

    if (counter->group->status != GROUP_SOUND)
        give_up_group(counter);
    else if (failure)
        counter_set_state(counter, COUNTER_FAILED, failure);
    else
        counter_set_state(counter, COUNTER_OPEN, never_ran ? counter->failure : NULL);
}

/* Of the events that have to have their counters at once. */
static size_t group_size_of(const Counter *counter) {
    return counter->group->is_batch ? 1 : counter->group->n_members - counter->group->has_clock;
}

static bool is_starved(const Counter *counter) {
    const Accumulator *accumulator = &counter->accumulator;
    bool in_group = group_size_of(counter) > 1;

    if (accumulator->last.running == 0)
        return (in_group || !accumulator->has_run) && accumulator->last.enabled >= NEVER_RAN_NS;
    return in_group && accumulator->unscaled.running == 0 &&
           accumulator->unscaled.enabled >= STARVED_NS;
}

/* While it is open, its only failure is that it does not run. A starved group is closed. */
static bool is_failure_outdated(const Counter *counter) {
    if (is_starved(counter))
        return !counter->failure || group_size_of(counter) > 1;
    return counter->failure && counter->accumulator.has_run &&
           counter->accumulator.last.running > 0;
}

static bool stays_down(const Counter *counter) {
    return counter->dips > (counter->workload->kind == WORKLOAD_PROCESS ? DIPS_TOLERATED_IN_PROCESS
                                                                        : DIPS_TOLERATED);
}

static void take_reading(Counter *counter, Reading reading) {
    bool was_measured = counter->accumulator.measured;

    /* Such an event is in its place all the time that it is wanted there. */
    if (counter->code->traits.sharing != SHARING_MULTIPLEXED && counter->workload->pid != 0)
        reading.enabled = reading.running;
    add_sample(counter, SAMPLE_READING, reading);
    counter->dips = counter->accumulator.last.value == reading.value ? 0 : counter->dips + 1;
    if (ops_of(counter) || stays_down(counter) || was_measured != counter->accumulator.measured ||
        is_failure_outdated(counter))
        resource_notify_users(&counter->resource);
}

static void tell_of_trouble(const Group *group) {
    if (group->status != GROUP_SOUND)
        FOREACH(member, group->members, group->n_members)
            if (member->counter)
                resource_notify_users(&member->counter->resource);
}

static void sample_group(Group *group) {
    bool has_readings = group->status == GROUP_SOUND && group_read(group);

    FOREACH(member, group->members, group->n_members) {
        if (!member->counter)
            continue;
        if (!has_readings)
            add_sample(member->counter, SAMPLE_MISSED, (Reading){0});
        else if (!member->may_skip || member->reading.value != member->skipped)
            take_reading(member->counter, member->reading);
        /* That was its last reading, and is older than this moment. */
        if (group->status != GROUP_SOUND)
            add_sample(member->counter, SAMPLE_MISSED, (Reading){0});
    }
    tell_of_trouble(group);
}

void counter_read(Counter *counter) {
    uint64_t round = services_of(&counter->resource)->round;

    if (counter->state == COUNTER_OPEN && counter->group->round != round) {
        counter->group->round = round;
        sample_group(counter->group);
    } else if (is_waiting(counter))
        counter_account_wait(counter);
}

uint64_t counter_read_progress(Counter *counter, uint64_t cpu_ticks) {
    if (counter->state == COUNTER_OPEN && group_is_due_for_check(counter->group, cpu_ticks))
        counter_read(counter);
    return counter->state == COUNTER_OPEN ? group_progress(counter->group) : 0;
}

void counter_check_progress(Counter *counter, uint64_t cpu_ticks, uint64_t progress) {
    if (counter->state != COUNTER_OPEN || !group_is_due_for_check(counter->group, cpu_ticks))
        return;
    group_check_progress(counter->group, cpu_ticks, progress);
    tell_of_trouble(counter->group);
}

/* An explicit group can only be opened anew as a whole. */
static void give_up_dipping(Counter *counter) {
    Group *group = counter->group;
    AUTO_FAILURE Failure *failure = explain_dips(group->cpu);

    if (!group->is_batch) {
        group->status = GROUP_UNREADABLE;
        group->error = -ERANGE;
        tell_of_trouble(group);
    }
    counter_set_state(counter, COUNTER_FAILED, failure);
}

/* A group that does not fit shuts out those behind it in each rotation, other programs' too. So it
 * is closed until the next retry. A single event waits for nothing but a free counter. */
static void report_never_ran(Counter *counter) {
    const Group *group = counter->group;
    size_t size = group_size_of(counter);
    Facts facts = {.nmi_watchdog = group->nmi_watchdog};
    AUTO_FAILURE Failure *failure = failure_on_cpu(explain_never_ran(&facts, size), group->cpu);

    if (size > 1)
        add_sample(counter, SAMPLE_UNCOUNTED, (Reading){0});
    counter_set_state(counter, size > 1 ? COUNTER_FAILED : COUNTER_OPEN, failure);
}

static void update_open(Counter *counter) {
    const Group *group = counter->group;

    if (group->round == 0)
        counter_read(counter);
    if (ops_of(counter))
        ops_of(counter)->update(counter);
    if (counter->state != COUNTER_OPEN)
        return;

    if (group->status != GROUP_SOUND)
        give_up_group(counter);
    else if (stays_down(counter))
        give_up_dipping(counter);
    else if (!ops_of(counter) && is_failure_outdated(counter) && !is_starved(counter))
        counter_set_state(counter, COUNTER_OPEN, NULL);
    else if (!ops_of(counter) && is_failure_outdated(counter))
        report_never_ran(counter);
}

void counter_update(Counter *counter, const SectionConfig *section) {
    bool paused = services_of(&counter->resource)->paused && event_code_is_hardware(counter->code);

    if (counter->state == COUNTER_OPEN)
        update_open(counter);
    if (paused && (transitions[counter->state] & TO(PAUSED))) {
        counter_read(counter);
        counter_set_state(counter, COUNTER_PAUSED, counter->failure);
    } else if (!paused && counter->state == COUNTER_PAUSED) {
        counter_read(counter);
        counter_set_state(counter, COUNTER_WANTED, counter->failure);
        acquire_hardware(counter, section);
    }
}
