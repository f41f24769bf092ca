/* SPDX-License-Identifier: MIT */
#include <signal.h>
#include <unistd.h>

#include "base/cpuset.h"

#include "perf/counting/counter_pool.h"
#include "perf/counting/group.h"

/* Long enough for the kernel to have rotated through a few hundred events. */
#define NEVER_RAN_NS UINT64_C(900000000)
/* Less enabled time than this share of the elapsed time, less the slack, calls for a second look.
 */
#define SUSPICIOUS_SHARE 0.95
#define SUSPICIOUS_SLACK (5 * MSEC)
#define FAILED_READS_TOLERATED 20
/* One tick may be charged for next to no time. */
#define TICKS_OF_PROGRESS 2
#define DOUBT_TIMEOUT (2 * SECOND)

/* A cgroup's events stand still while it is idle, so they cannot tell that their CPU was offline.
 * They learn it here, from an event for the whole machine. */
static unsigned cpu_generations[CPUS_MAX];

unsigned cpu_generation(int cpu) {
    return cpu < 0 ? 0 : cpu_generations[cpu];
}

/* A workload that has not run has a count of 0, and that is a measurement. */
static void note_first_run(Counter *counter, Reading reading) {
    const Group *group = counter->group;
    bool idle = reading.enabled == 0 && group->workload->kind != WORKLOAD_MACHINE;

    counter->has_run =
        counter->accumulator.total.running > 0 && counter->accumulator.unscaled.enabled == 0;
    if (counter->has_run ? !counter->measured || counter->failure : idle && !counter->measured) {
        counter->measured = true;
        counter_set_state(counter, COUNTER_OPEN, NULL);
    } else if (reading.running == 0 && reading.enabled >= NEVER_RAN_NS && !counter->failure) {
        Facts facts = {.nmi_watchdog = group->nmi_watchdog};
        CLEANUP(failure_unrefp)
        Failure *failure = failure_on_cpu(explain_never_ran(&facts, group->n_counters), group->cpu);
        counter_set_state(counter, COUNTER_OPEN, failure);
    }
}

static void account(Counter *counter, Reading reading) {
    const EventTraits *traits = &counter->code->traits;

    if (counter->turn) {
        pool_account(counter, reading);
        return;
    }

    /* Such an event is in its place all the time that it is wanted there. */
    if (traits->sharing != SHARING_MULTIPLEXED && counter->workload->pid != 0)
        reading.enabled = reading.running;
    /* A sum over threads that are exiting may dip for a moment. */
    if (counter->workload->kind == WORKLOAD_PROCESS && !traits->gauge)
        reading.value = MAX(reading.value, counter->accumulator.last.value);

    if (traits->sharing == SHARING_MULTIPLEXED && !traits->gauge)
        accumulator_scaled(&counter->accumulator, reading, traits->on_decrease);
    else
        accumulator_exact(&counter->accumulator, reading, traits->on_decrease);
    if (traits->gauge)
        counter->accumulator.total.value = reading.value;
    if (!counter->has_run)
        note_first_run(counter, reading);
}

static void account_member(Member *member) {
    Counter *counter = member->counter;

    account(counter, member->sum);
    member->accounted = member->sum.value;
    member->value_tells =
        counter->measured && !counter->failure && !event_code_is_hardware(counter->code);
}

/* Members come in the order of their opening; one that is being closed may still be among them. */
static bool add_reading(Member *member, const EventFd *slot, const GroupReading *reading,
                        size_t *position) {
    for (size_t i = *position; i < reading->n; i++)
        if (reading->members[i].id == slot->id) {
            member->sum.value += reading->members[i].value;
            member->sum.enabled += reading->enabled;
            member->sum.running += reading->running;
            *position = i + 1;
            return true;
        }
    return false;
}

static int read_alone(Member *member, const EventFd *slot) {
    GroupReading reading;

    int r = perf_read(slot->fd, &reading);
    return r < 0 || add_reading(member, slot, &reading, &(size_t){0}) ? r : -EBADMSG;
}

/* A group falls apart when its CPU goes offline, but each member can still be read alone. */
static int read_row(Group *group, size_t row, uint64_t *enabled, bool *apart) {
    GroupReading reading;
    size_t position = 0;

    int r = group->has_clock ? read_alone(&group->members[0], group_fd(group, row, 0)) : 0;
    if (r >= 0)
        r = perf_read(group_fd(group, row, group->leader)->fd, &reading);
    if (r < 0)
        return r;
    *enabled += reading.enabled;
    for (size_t i = 0; r >= 0 && i < group->n_members; i++)
        if (group->members[i].counter &&
            !add_reading(&group->members[i], group_fd(group, row, i), &reading, &position)) {
            *apart = true;
            r = read_alone(&group->members[i], group_fd(group, row, i));
        }
    return r;
}

/* The only sign that a CPU has been offline, even if it is back, is that enabled time stands still.
 */
static bool is_frozen(Group *group, uint64_t before, usec_t now) {
    usec_t elapsed = now - TAKE(group->read_at, now);
    GroupReading again;

    if (before == 0 && group->enabled > 0)
        return false;
    if (before > 0 && (double)(group->enabled - before) / 1000 + SUSPICIOUS_SLACK >=
                          (double)elapsed * SUSPICIOUS_SHARE)
        return false;
    return perf_read(group_fd(group, 0, group->leader)->fd, &again) >= 0 &&
           again.enabled == group->enabled;
}

static bool has_lost_its_cpu(Group *group, bool apart, uint64_t before, usec_t now) {
    if (group->workload->kind == WORKLOAD_CGROUP)
        return apart || group->cpu_generation != cpu_generation(group->cpu);
    if (group->workload->kind != WORKLOAD_MACHINE || !(apart || is_frozen(group, before, now)))
        return false;
    cpu_generations[group->cpu] += group->cpu_generation == cpu_generation(group->cpu);
    return true;
}

/* An event that needs a slot is alone in its group. */
static Counter *pool_counter(const Group *group) {
    Counter *first = group->members[0].counter;

    return first && first->turn ? first : NULL;
}

static void fail_read(Group *group, int error) {
    if (error == -ENODATA && pool_counter(group)) {
        pool_refused(pool_counter(group));
        return;
    }
    CLEANUP(failure_unrefp)
    Failure *failure =
        error == -ENODATA
            ? failure_new(REASON_IO, 0, "see the kernel's log (dmesg); pmud tries again by itself",
                          "the kernel has stopped the counter")
            : failure_from_errno(error, "reading the counter");

    group_abandon(group, error == -ECHILD ? NULL : failure_on_cpu(failure, group->cpu));
}

/* False if the group is gone. */
static bool read_or_abandon(Group *group, const Round *round) {
    uint64_t enabled = 0;
    bool apart = false;
    int r = 0;

    group->round = round->id;
    FOREACH(member, group->members, group->n_members)
        member->sum = (Reading){0};
    for (size_t row = 0; r >= 0 && row < group->n_rows; row++)
        r = read_row(group, row, &enabled, &apart);
    if (r == -ECHILD && group->failed_reads++ < FAILED_READS_TOLERATED)
        return true; /* a thread is starting or exiting just now */
    if (r < 0) {
        fail_read(group, r);
        return false;
    }

    uint64_t before = TAKE(group->enabled, enabled);
    group->failed_reads = 0;
    FOREACH(member, group->members, group->n_members) {
        if (group->has_clock)
            member->sum.enabled = MAX(group->members[0].sum.running, member->sum.running);
        if (member->counter && !(member->value_tells && member->sum.value == member->accounted))
            account_member(member);
    }
    if (has_lost_its_cpu(group, apart, before, round->now)) {
        group_abandon(group, NULL);
        return false;
    }
    if ((before > 0 || group->workload->kind != WORKLOAD_MACHINE) && !TAKE(group->proven, true))
        FOREACH(member, group->members, group->n_members)
            if (member->counter)
                member->counter->losses = 0;
    return !pool_counter(group) || pool_keep_open(pool_counter(group));
}

void group_read(Group *group, const Round *round) {
    (void)read_or_abandon(group, round);
}

static bool has_doubtful_thread(Group *group, usec_t now) {
    if (group->doubtful.n == 0 || now < group->opened_at + DOUBT_TIMEOUT)
        return false;
    FOREACH(thread, group->doubtful.items, group->doubtful.n)
        if (tgkill(group->workload->pid, *thread, 0) == 0 || errno != ESRCH)
            return true;
    task_ids_done(&group->doubtful);
    return false;
}

void group_expect_progress(Group *group, uint64_t cpu_ticks, const Round *round) {
    bool first = group->ticks_at_check == 0;

    if (has_doubtful_thread(group, round->now)) {
        if (read_or_abandon(group, round))
            group_abandon(group, NULL);
        return;
    }

    if (!first && cpu_ticks < group->ticks_at_check + TICKS_OF_PROGRESS - 1)
        return;
    /* The whole ticks that it has surely used. */
    uint64_t used = (cpu_ticks - TAKE(group->ticks_at_check, cpu_ticks + 1)) *
                    (SECOND * 1000 / (uint64_t)sysconf(_SC_CLK_TCK));
    if (!read_or_abandon(group, round))
        return;
    uint64_t counted = group->enabled - TAKE(group->enabled_at_check, group->enabled);
    if (!first && group->failed_reads == 0 && counted < used / 2)
        group_abandon(group, NULL);
}
