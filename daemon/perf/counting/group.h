/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/counter.h"
#include "perf/counting/diagnose.h"
#include "targets/tasks.h"

/* The counters that one read() returns. A group is built disabled and enabled once, and never
 * gains a member afterwards: a tracepoint that joins a running group counts nothing.
 *
 * For a process, the kernel needs the group once for each thread that is there already; later
 * threads inherit it. These are the group's rows, which are summed. Any other group has one. */

typedef enum GroupKind {
    GROUP_WHOLE, /* one event, or a {group}: all of it opens, or none */
    GROUP_BATCH, /* events that only share a read */
} GroupKind;

typedef enum Outcome {
    OUTCOME_TRIED, /* each member is open, or has a failure */
    OUTCOME_OFFLINE,
    OUTCOME_GONE,     /* its workload has ended */
    OUTCOME_RACED,    /* only during the open: a thread changed under its row */
    OUTCOME_OUTGROWN, /* the process has more threads than descriptors were set aside for */
} Outcome;

typedef struct Member {
    Counter *counter; /* NULL once it has left, and in a dummy */
    Reading sum;      /* over the rows, during a read */
    /* A software counter has no news unless its value has left `accounted`. Most have none, and
     * knowing that here spares several cache misses for each. */
    uint64_t accounted;
    bool value_tells;
    size_t holds;     /* on the budget; 0 once it is closed */
    EventCode *code;  /* NULL in a dummy, and once it is closed */
    Failure *failure; /* of the open */
} Member;

typedef struct EventFd {
    int fd;
    uint64_t id;
} EventFd;

struct Group {
    uint64_t round; /* of the last read */
    usec_t read_at;
    uint64_t enabled;
    Member *members;
    size_t n_members, n_counters;
    EventFd *slots;
    size_t n_rows;
    size_t leader; /* stays open until the last counter has left */
    GroupKind kind;
    int cpu;
    Workload *workload;

    /* A task's event that is tied to a CPU is enabled, but does not run, while the task is on
     * another. To scale it, members[0] is a dummy outside the group, whose running time is what
     * the task spent on this CPU. */
    bool has_clock;

    bool opening; /* a worker has it: only Member.counter may be touched */
    Outcome outcome;
    bool proven; /* it has been seen to run */
    bool nmi_watchdog;
    unsigned cpu_generation; /* when it was opened */
    unsigned failed_reads;
    uint64_t ticks_at_check, enabled_at_check;
    /* Threads that started during the open. They may have inherited the group or not, and nothing
     * tells which, so it is opened anew if one of them stays. */
    TaskIds doubtful;
    usec_t opened_at;
    Budget *budget;
    bool holds_hardware;
    Job closed; /* follows its descriptors through their queue */
};

static inline EventFd *group_fd(const Group *group, size_t row, size_t member) {
    return &group->slots[row * group->n_members + member];
}

/* For a group that will start with this counter. NULL when memory runs out. */
Group *group_new(Budget *budget, GroupKind kind, const Counter *first);
int group_join(Group *group, Counter *counter);

/* Descriptors: for each member of a group, and for a batch of this size to gain a member. */
size_t rows_for(const Workload *workload);
bool needs_clock(const EventCode *code, const Workload *workload, int cpu);
size_t batch_cost(size_t n_members, const Counter *counter);

/* On a worker thread. */
void group_open(Group *group, Facts *facts, const char *procfs);
/* Back on the loop: passes the outcome on to the counters. With a failure, in place of
 * group_open(). The group frees itself when it has no counter left. */
void group_opened(Group *group, Failure *failure);

/* Closes the counter's descriptors, if it has any. */
void group_leave(Counter *counter);
/* Closes and frees it. Its counters have failed, or with NULL are lost. */
void group_abandon(Group *group, Failure *failure);

/* Changes when a CPU is found to have been offline. */
unsigned cpu_generation(int cpu);

void group_read(Group *group, const Round *round);
/* Abandons a task's group if it misses what the task does: after exec, or in a doubtful thread. */
void group_expect_progress(Group *group, uint64_t cpu_ticks, const Round *round);
