/* SPDX-License-Identifier: MIT */
/* CPUs, sockets and PMUs, and what hotplug does to their events. */
#include "clock.h"
#include "model.h"

static struct {
    int socket;
    bool online, keeper;
} cpus[CPUS_MAX];
static int n_cpus;
static LIST_HEAD(, Pmu) pmus;

void machine_add_cpu(int socket) {
    require(n_cpus < CPUS_MAX, "a machine of at most 256 CPUs");
    cpus[n_cpus++].socket = socket;
    cpu_set_online(n_cpus - 1, true);
}

void machine_add_pmu(uint64_t type, const Driver *driver, size_t n_counters) {
    Pmu *pmu = allocate(sizeof(Pmu));

    require(driver, "a driver that it knows");
    pmu->type = type;
    pmu->driver = driver;
    pmu->n_counters = n_counters;
    for (int cpu = 0; cpu < CPUS_MAX; cpu++) {
        TAILQ_INIT(&pmu->queues[cpu].of_cpu);
        TAILQ_INIT(&pmu->queues[cpu].of_tasks);
        pmu->queues[cpu].updated_at = clock_now();
    }
    LIST_INSERT_HEAD(&pmus, pmu, link);
}

int machine_cpus(void) {
    return n_cpus;
}

Pmu *pmu_find(uint64_t type) {
    Pmu *pmu;

    LIST_FOREACH(pmu, &pmus, link)
        if (pmu->type == type)
            break;
    return pmu;
}

bool pmu_covers(const Pmu *pmu, int cpu) {
    return cpu < 0 || cpu >= 64 || !(pmu->settings[SETTING_ABSENT_CPUS] >> cpu & 1);
}

Pmu *pmu_of_core(int cpu) {
    Pmu *pmu;

    LIST_FOREACH(pmu, &pmus, link)
        if (pmu->driver->takes_generic && pmu_covers(pmu, cpu))
            break;
    return pmu;
}

int cpu_socket(int cpu) {
    return cpus[cpu].socket;
}

bool cpu_is_online(int cpu) {
    return cpus[cpu].online;
}

int socket_keeper(int cpu) {
    for (int other = 0; other < n_cpus; other++)
        if (cpus[other].keeper && cpus[other].socket == cpus[cpu].socket)
            return other;
    return -1;
}

/* The first CPU of the socket that is online takes over, and stays the keeper while it is. */
static void appoint_keeper(int cpu) {
    for (int other = 0; other < n_cpus && socket_keeper(cpu) < 0; other++)
        cpus[other].keeper |= cpus[other].online && cpus[other].socket == cpus[cpu].socket;
}

/* The kernel switches on whatever it moves, even an event that was disabled. */
static void migrate(Group *group, int cpu) {
    Event *event;

    TAILQ_FOREACH(event, &group->members, link) {
        event->cpu = cpu;
        if (event->state == STATE_OFF)
            event->state = STATE_ON;
    }
    group_requeue(group);
}

static void freeze(Group *group) {
    Event *event;

    TAILQ_FOREACH(event, &group->members, link)
        if (event->state == STATE_ON)
            event->state = STATE_OFF;
    group->removed = true;
    group_requeue(group);
    group_dissolve(group);
}

/* A task's events belong to the task, and outlast any CPU. Nothing returns with a CPU. */
void cpu_set_online(int cpu, bool online) {
    Group *group;

    update_all_groups();
    cpus[cpu].online = online;
    cpus[cpu].keeper &= online;
    appoint_keeper(cpu);
    if (online)
        return;
    TAILQ_FOREACH(group, &all_groups, in_all) {
        const Event *leader = leader_of(group);

        if (leader->cpu != cpu || leader->target->kind == TARGET_TASK || group->removed)
            continue;
        if (group->pmu && group->pmu->driver->per_socket && socket_keeper(cpu) >= 0)
            migrate(group, socket_keeper(cpu));
        else
            freeze(group);
    }
}
