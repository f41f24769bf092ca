/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/budget.h"
#include "perf/counting/diagnose.h"
#include "targets/tasks.h"

/* The descriptors that one read() covers. A group is built disabled and enabled once, and never
 * gains a member afterwards: a tracepoint that joins a running group counts nothing.
 *
 * For a process, the kernel needs the group once for each thread that is there already; later
 * threads inherit it. These are the group's rows, which are summed. Any other group has one. */

/* What opening or reading has found out about it. */
typedef enum GroupStatus {
    GROUP_SOUND,      /* each member is open, or has a failure of its own */
    GROUP_LOST,       /* its CPU went offline, or its process changed under it */
    GROUP_GONE,       /* its workload had ended before it was opened */
    GROUP_UNREADABLE, /* see `error` */
    GROUP_RACED,      /* only during the open: a thread changed under its row */
} GroupStatus;

typedef struct Member {
    struct Counter *counter; /* NULL once it has left, and in a dummy */
    Reading reading;         /* the last, summed over the rows */
    unsigned holds;          /* on the budget; 0 once it is closed */
    /* Set for a software counter, so that a sample can skip it while its value is still `skipped`.
     * Most do not change, and knowing that here spares several cache misses for each. */
    bool may_skip;
    union {
        uint64_t skipped;
        uint64_t before_read; /* if its event adds a level */
    };
    EventCode *code;  /* NULL in a dummy, and once it is closed */
    Failure *failure; /* of the open */
} Member;

typedef struct EventFd {
    int fd;
    uint64_t id;
} EventFd;

typedef struct Group {
    uint64_t round; /* of the last read; 0 before the first */
    usec_t read_at;
    uint64_t enabled;
    Member *members;
    size_t n_members;
    EventFd *fds;
    size_t n_rows, max_rows;
    size_t leader;     /* stays open until the group is freed */
    size_t references; /* one for each counter, and one while it is being opened */
    uint64_t visit;    /* for whoever wants to meet each group once */

    Budget *budget;
    Workload *workload;
    int cpu;
    bool is_batch; /* its events only share a read; else all of it opens, or none */
    /* A task's event that is tied to a CPU is enabled, but does not run, while the task is on
     * another. To scale it, members[0] is a dummy outside the group, whose running time is what
     * the task spent on this CPU. */
    bool has_clock;
    bool holds_hardware;
    bool in_map; /* a BPF map has had its descriptors, and lets go of them only after a delay */
    bool adds_levels; /* some member does; see EventTraits */
    bool opening;     /* a worker may have it, so only `references` and Member.counter may change */

    GroupStatus status;
    int error;
    bool proven; /* it has been seen to run */
    bool nmi_watchdog;
    unsigned cpu_generation; /* when it was opened */
    unsigned failed_reads;
    uint64_t ticks_at_check, enabled_at_check;
    /* Threads that started during the open. They may have inherited the group or not, and nothing
     * tells which, so it is opened anew if one of them stays. */
    TaskIds doubtful;
    usec_t opened_at;
    Job closed; /* follows its descriptors through their queue */
} Group;

static inline EventFd *group_fd(const Group *group, size_t row, size_t member) {
    return &group->fds[row * group->n_members + member];
}

/* The descriptors that each member takes for this workload. */
size_t rows_for(const Workload *workload);
bool needs_clock(const EventCode *code, const Workload *workload, int cpu);

/* How many members a batch of this size gains with one more event. */
size_t batch_cost(size_t n_members, const EventCode *code);

/* For a group that will start with this event. It is being opened, and the caller has that
 * reference. NULL when memory runs out. */
Group *group_new(Budget *budget, bool is_batch, const EventCode *first, Workload *workload,
                 int cpu);

/* Adds a member at the end. The one before it may move up, to make room for a dummy leader. */
int group_add(Group *group, struct Counter *counter, EventCode *code);

/* Closes the member's descriptors, and with the last member the group. */
void group_remove(Group *group, size_t member);

/* Closes what nobody wants any more, and drops the reference of the opening. */
void group_finish_opening(Group *group);

/* Fills in the members' readings and the status, and changes nothing outside the group. Returns
 * false if there are no readings this time. */
bool group_read(Group *group);

/* A task's group misses what the task does after exec, or in a doubtful thread. If the first of
 * these says so, read the group and call the second, which may find it lost. */
bool group_is_due_for_check(Group *group, uint64_t cpu_ticks);
void group_check_progress(Group *group, uint64_t cpu_ticks, uint64_t progress);
/* Its enabled time since the last check. The check takes the sum over the task's CPUs. */
uint64_t group_progress(const Group *group);
/* Sets what the next check compares with. The opener does so first. */
void group_mark_progress(Group *group, uint64_t cpu_ticks);

/* Opens a group's descriptors and enables it, on a worker thread. What fails is left in the group's
 * status, or in a member's failure. */
void open_group(Group *group, Facts *facts, const char *procfs);
