/* SPDX-License-Identifier: MIT */
/* The objects of perf_event, as Linux 6.1 has them. Functions that fail return a negative errno. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base.h"

#define CPUS_MAX 256
/* The descriptors of events are numbers from here up, and the real kernel knows nothing of them. */
#define FIRST_DESCRIPTOR (1 << 30)
/* In a pattern, this matches every value. It is also how a CPU of -1 is written. */
#define ANY UINT64_MAX

typedef struct Event Event;
typedef struct Group Group;
typedef struct Pmu Pmu;
typedef TAILQ_HEAD(GroupList, Group) GroupList;

typedef enum TargetKind {
    TARGET_MACHINE,
    TARGET_CGROUP,
    TARGET_TASK,
} TargetKind;

/* What an event counts, and where. Tests pick events by patterns of this. `config` has config1
 * mixed in, times CONFIG1_FACTOR. */
#define CONFIG1_FACTOR UINT64_C(0x9e3779b97f4a7c15)

typedef struct Identity {
    uint64_t type, config, cpu, target_kind, target_id;
} Identity;

typedef struct Rate {
    uint64_t type, config, cpu, per_second;
} Rate;

typedef struct Target {
    TargetKind kind;
    uint64_t id; /* a cgroup's inode, or a thread's ID */
    bool gone;
    int threads[CPUS_MAX]; /* how many of its threads run on each CPU */
    Rate *rates;
    size_t n_rates;
    uint64_t version; /* rises whenever a rate changes */
} Target;

/* The rules of one kind of PMU. */
typedef struct Driver {
    const char *name;
    /* Its events belong to a socket, and are kept on one CPU of it. */
    bool per_socket;
    bool takes_generic; /* events such as cycles */
    /* Returns 0, or the error with which the open fails. The group is the one to join, or NULL. */
    int (*check)(const Event *event, const Group *group);
    /* Whether these events can all have a counter at once. NULL for software, which needs none. */
    bool (*fits)(const Pmu *pmu, const Event *const *events, size_t n);
    /* Optional: what a read shows, if that is not the event's value. */
    uint64_t (*read)(Event *event);
} Driver;

/* What a test can set in a PMU. Each starts at 0. machine.py has the same list. */
typedef enum Setting {
    SETTING_ABSENT_CPUS,   /* a bit for each of the first 64 CPUs that has another kind of core */
    SETTING_EXTENDED_TYPE, /* a generic event may name it; PERF_PMU_CAP_EXTENDED_HW_TYPE */
    SETTING_SLOTS,     /* it has Intel's fourth fixed counter, and the metrics that go with it */
    SETTING_AUTHORITY, /* s390's authorised sets; on PowerVM, whether the HMC gives permission */
    SETTING_OUTAGE,    /* hypervisor calls fail, and would have given at least this value */
    SETTING_RESETS,    /* how often the GPU has been reset */
    SETTING_SPARE_COUNTERS, /* beyond its real ones, so that a test can count many events at once */
    N_SETTINGS,
} Setting;

/* The groups that want one PMU's counters on one CPU, in the order of their turns. */
typedef struct Queue {
    GroupList of_cpu, of_tasks;
    uint64_t updated_at;
} Queue;

struct Pmu {
    uint64_t type;
    const Driver *driver;
    size_t n_counters;
    uint64_t settings[N_SETTINGS];
    Queue queues[CPUS_MAX];
    LIST_ENTRY(Pmu) link;
};

typedef enum EventState {
    STATE_OFF,
    STATE_ON,
    STATE_ERROR, /* It is pinned, and found no counter. */
} EventState;

struct Event {
    struct perf_event_attr attr;
    Identity identity;
    Pmu *pmu;
    Target *target;
    int cpu; /* where it is kept, which for a socket's event need not be where it was asked for */
    Group *group;
    EventState state;
    uint64_t id;
    uint64_t value, billionths, enabled, running;
    uint64_t enabled_as_read, running_as_read;
    uint64_t rate, rate_version;
    uint64_t resets_at_open, levels_read;
    TAILQ_ENTRY(Event) link;
};

/* Every event is in a group, if only in one of its own. The first member leads. */
struct Group {
    TAILQ_HEAD(, Event) members;
    size_t n_members;
    Pmu *pmu;     /* NULL if all members are software events */
    Queue *queue; /* NULL unless it competes for counters */
    bool removed; /* Its CPU went offline, so it never runs again. */
    bool has_counters;
    uint64_t updated_at;
    uint64_t ran, ran_at_mark; /* within one update of its queue */
    TAILQ_ENTRY(Group) in_queue, in_all;
};

static inline Event *leader_of(const Group *group) {
    return TAILQ_FIRST(&group->members);
}

/* drivers.c */
const Driver *driver_find(const char *name);

/* machine.c */
void machine_add_cpu(int socket);
void machine_add_pmu(uint64_t type, const Driver *driver, size_t n_counters);
int machine_cpus(void);
Pmu *pmu_find(uint64_t type);
bool pmu_covers(const Pmu *pmu, int cpu);
/* The one that takes generic events on this CPU, or with -1 on any. */
Pmu *pmu_of_core(int cpu);
int cpu_socket(int cpu);
bool cpu_is_online(int cpu);
void cpu_set_online(int cpu, bool online);
/* The CPU that keeps the events of this CPU's socket, or -1 if the whole socket is offline. */
int socket_keeper(int cpu);

/* target.c */
void target_add(TargetKind kind, uint64_t id);
Target *target_find(TargetKind kind, uint64_t id);
void target_add_threads(Target *target, uint64_t cpu, int n);
void target_add_rate(Target *target, Rate rate);
/* The CPU on which a task runs, or -1 while it sleeps. */
int task_cpu(const Target *task);
uint64_t event_rate(Event *event);

/* group.c */
extern GroupList all_groups;
/* With a group of NULL, the event gets one of its own. */
void group_join(Group *group, Event *event);
void group_leave(Event *event);
/* Gives each member but the leader a group of its own. */
void group_dissolve(Group *group);
/* Puts the group in the queue where it now belongs, if that is another. */
void group_requeue(Group *group);

/* schedule.c. Counts and times are worked out on demand, so an update precedes every change. */
void group_update(Group *group);
void update_all_groups(void);
void queue_update(Queue *queue);
bool group_is_enabled(const Group *group);
bool group_is_running(const Group *group);
/* Whether the group would fit with one more event if it had the PMU to itself. */
bool group_could_fit(const Group *group, const Event *event);

/* event.c */
extern uint64_t descriptor_limit;
Identity identify(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
Event *event_find(int fd);
int event_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
               unsigned long flags);
ssize_t event_read(int fd, void *data, size_t size);
int event_ioctl(int fd, unsigned long request, void *argument);
int event_close(int fd);
