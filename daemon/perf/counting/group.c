/* SPDX-License-Identifier: MIT */
#include "perf/counting/group.h"

#include "base/cpuset.h"
#include "base/loop.h"
#include "perf/counting/syscall.h"

/* Enabled time below this share of the elapsed time, less the slack, calls for a second look. */
#define SUSPICIOUS_SHARE 0.95
#define SUSPICIOUS_SLACK (5 * MSEC)

#define FAILED_READS_TOLERATED 20

/* One tick may be charged for next to no time. */
#define TICKS_OF_PROGRESS 2
#define DOUBT_TIMEOUT (2 * SECOND)

/* Each changes when its CPU is found to have been offline. A cgroup's events stand still while it
 * is idle, so they cannot tell that by themselves. They learn it here, from an event for the
 * machine. */
static unsigned cpu_generations[CPUS_MAX];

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
size_t batch_cost(size_t n_members, const EventCode *code) {
    return n_members == 1 && code->traits.sharing == SHARING_SOFTWARE ? 2 : 1;
}

static void close_member(const Group *group, size_t index) {
    Member *member = &group->members[index];
    bool slowly = member->code && event_code_closes_slowly(member->code);

    for (size_t row = 0; member->holds > 0; row++, member->holds--)
        budget_close(group->budget,
                     row < group->n_rows ? TAKE_FD(group_fd(group, row, index)->fd) : -1, slowly);
    event_code_unref(TAKE_PTR(member->code));
}

static void hardware_closed(Job *job) {
    AUTO_FREE Group *group = CONTAINER_OF(job, Group, closed);
    Services *services = services_of(&group->budget->resource);

    if (--services->hardware_holds == 0 && services->paused)
        timer_set(services->timer, 0);
    resource_release(&group->budget->resource, 1);
}

static void group_unref(Group *group) {
    assert(!in_job() && group->references > 0);
    if (--group->references > 0)
        return;
    resource_hold(&group->budget->resource, group->holds_hardware);
    if (group->holds_hardware && group->in_map)
        (void)perf_disable(group_fd(group, 0, group->leader)->fd);
    /* The leader goes last, or the kernel would reschedule each sibling as a group of its own. */
    for (size_t i = group->n_members; i-- > 0;) {
        close_member(group, i);
        failure_unref(group->members[i].failure);
    }
    workload_unref(group->workload);
    task_ids_done(&group->doubtful);
    free(group->members);
    free(group->fds);
    if (!group->holds_hardware) {
        free(group);
        return;
    }
    group->closed = (Job){.done = hardware_closed};
    work_queue_submit(group->budget->quick, &group->closed);
}

static int add_member(Group *group, struct Counter *counter, EventCode *code) {
    Member *member = APPEND(group->members, group->n_members);

    if (!member)
        return -ENOMEM;
    *member = (Member){
        .counter = counter, .holds = (unsigned)group->max_rows, .code = event_code_ref(code)};
    resource_hold(&group->budget->resource, member->holds);
    group->references += counter != NULL;
    group->adds_levels |= code && code->traits.adds_level;
    return 0;
}

Group *group_new(Budget *budget, bool is_batch, const EventCode *first, Workload *workload,
                 int cpu) {
    Group *group = malloc(sizeof(Group));

    if (!group)
        return NULL;
    *group = (Group){
        .max_rows = rows_for(workload),
        .references = 1,
        .budget = budget,
        .workload = workload_ref(workload),
        .cpu = cpu,
        .is_batch = is_batch,
        .has_clock = needs_clock(first, workload, cpu),
        .holds_hardware = event_code_is_hardware(first),
        .opening = true,
        .cpu_generation = cpu < 0 ? 0 : cpu_generations[cpu],
    };
    services_of(&budget->resource)->hardware_holds += group->holds_hardware;
    if (group->has_clock && add_member(group, NULL, NULL) < 0)
        group_unref(TAKE_PTR(group));
    return group;
}

int group_add(Group *group, struct Counter *counter, EventCode *code) {
    assert(group->opening && !group->fds);
    if (group->is_batch && batch_cost(group->n_members, code) > 1) {
        if (add_member(group, NULL, NULL) < 0)
            return -ENOMEM;
        Member dummy = group->members[1];
        group->members[1] = group->members[0];
        group->members[0] = dummy;
    }
    return add_member(group, counter, code);
}

void group_remove(Group *group, size_t member) {
    assert(group->members[member].counter);
    group->members[member].counter = NULL;
    if (!group->opening && member != group->leader)
        close_member(group, member);
    group_unref(group);
}

void group_finish_opening(Group *group) {
    assert(group->opening);
    group->opening = false;
    group->opened_at = now_usec();

    /* It never grows again, and there may be thousands. */
    Member *fitted =
        group->n_members > 0 ? realloc(group->members, group->n_members * sizeof(Member)) : NULL;
    if (fitted)
        group->members = fitted;
    for (size_t i = 0; group->references > 1 && i < group->n_members; i++) {
        Member *member = &group->members[i];
        bool is_clock = group->has_clock && i == 0;

        if (!member->counter && i != group->leader && !is_clock)
            close_member(group, i);
        for (; member->holds > group->n_rows; member->holds--)
            budget_close(group->budget, -1, false);
    }
    group_unref(group);
}

/* Members come in the order of their opening; one that is being closed may still be among them. */
static bool add_reading(Member *member, const EventFd *fd, const GroupReading *reading,
                        size_t *position) {
    for (size_t i = *position; i < reading->n; i++)
        if (reading->members[i].id == fd->id) {
            member->reading.value += reading->members[i].value;
            member->reading.enabled += reading->enabled;
            member->reading.running += reading->running;
            *position = i + 1;
            return true;
        }
    return false;
}

static int read_alone(Member *member, const EventFd *fd) {
    GroupReading reading;

    int r = perf_read(fd->fd, &reading);
    return r < 0 || add_reading(member, fd, &reading, &(size_t){0}) ? r : -EBADMSG;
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

static int read_rows(Group *group, uint64_t *enabled, bool *apart) {
    int r = 0;

    *enabled = 0;
    FOREACH(member, group->members, group->n_members)
        member->reading = (Reading){0};
    for (size_t row = 0; r >= 0 && row < group->n_rows; row++)
        r = read_row(group, row, enabled, apart);
    return r;
}

/* The kernel reads such events too, whenever it reschedules them. So a level is the difference of
 * two reads in a row, and not that from the last sample. */
static int read_levels(Group *group, uint64_t *enabled, bool *apart) {
    FOREACH(member, group->members, group->n_members)
        if (member->code && member->code->traits.adds_level)
            member->before_read = member->reading.value;
    int r = read_rows(group, enabled, apart);
    FOREACH(member, group->members, group->n_members)
        if (member->code && member->code->traits.adds_level)
            member->reading.value -= member->before_read;
    return r;
}

/* The only sign that a CPU has been offline, even if it is back: enabled time stands still. */
static bool is_frozen(Group *group, uint64_t enabled_before) {
    usec_t now = now_usec(), elapsed = now - group->read_at;
    double passed = (double)(group->enabled - enabled_before) / 1000;
    GroupReading again;

    group->read_at = now;
    if (enabled_before == 0 ? group->enabled > 0
                            : passed + SUSPICIOUS_SLACK >= (double)elapsed * SUSPICIOUS_SHARE)
        return false;
    return perf_read(group_fd(group, 0, group->leader)->fd, &again) >= 0 &&
           again.enabled == group->enabled;
}

static bool has_lost_its_cpu(Group *group, bool apart, uint64_t enabled_before) {
    if (group->workload->kind == WORKLOAD_CGROUP)
        return apart || group->cpu_generation != cpu_generations[group->cpu];
    if (group->workload->kind != WORKLOAD_MACHINE || !(apart || is_frozen(group, enabled_before)))
        return false;
    if (group->cpu_generation == cpu_generations[group->cpu])
        cpu_generations[group->cpu]++;
    return true;
}

static void note_failed_read(Group *group, int error) {
    /* ECHILD means that a thread is starting or exiting just now. */
    if (error == -ECHILD && group->failed_reads++ < FAILED_READS_TOLERATED)
        return;
    group->status = error == -ECHILD ? GROUP_LOST : GROUP_UNREADABLE;
    group->error = error;
}

bool group_read(Group *group) {
    bool is_machine = group->workload->kind == WORKLOAD_MACHINE, apart = false;
    uint64_t enabled = 0, enabled_before = group->enabled;

    assert(!group->opening && group->status == GROUP_SOUND);
    int r = read_rows(group, &enabled, &apart);
    if (r >= 0 && group->adds_levels)
        r = read_levels(group, &enabled, &apart);
    if (r < 0) {
        note_failed_read(group, r);
        return false;
    }
    group->failed_reads = 0;
    group->enabled = enabled;
    if (group->has_clock)
        FOREACH(member, group->members + 1, group->n_members - 1)
            member->reading.enabled =
                MAX(group->members[0].reading.running, member->reading.running);

    if (has_lost_its_cpu(group, apart, enabled_before))
        group->status = GROUP_LOST;
    else
        group->proven |= enabled_before > 0 || !is_machine;
    return enabled > 0 || !is_machine;
}

static bool has_doubtful_thread(Group *group) {
    if (group->doubtful.n == 0 || now_usec() < group->opened_at + DOUBT_TIMEOUT)
        return false;
    FOREACH(thread, group->doubtful.items, group->doubtful.n)
        if (tgkill(group->workload->pid, *thread, 0) == 0 || errno != ESRCH)
            return true;
    task_ids_done(&group->doubtful);
    return false;
}

/* The tick that is under way may have been used before now, so it does not count. */
void group_mark_progress(Group *group, uint64_t cpu_ticks) {
    group->ticks_at_check = cpu_ticks + 1;
    group->enabled_at_check = group->enabled;
}

bool group_is_due_for_check(Group *group, uint64_t cpu_ticks) {
    return has_doubtful_thread(group) || cpu_ticks >= group->ticks_at_check + TICKS_OF_PROGRESS - 1;
}

uint64_t group_progress(const Group *group) {
    return group->enabled - group->enabled_at_check;
}

void group_check_progress(Group *group, uint64_t cpu_ticks, uint64_t progress) {
    bool comparable = cpu_ticks >= group->ticks_at_check && group->failed_reads == 0;
    uint64_t tick_length = SECOND * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
    uint64_t surely_used = (cpu_ticks - group->ticks_at_check) * tick_length;
    bool has_missed = comparable && progress < surely_used / 2;

    group_mark_progress(group, cpu_ticks);
    if (group->status == GROUP_SOUND && (has_missed || has_doubtful_thread(group)))
        group->status = GROUP_LOST;
}
