/* SPDX-License-Identifier: MIT */
/* The machine, its cgroups and its tasks: where each runs, and how fast it causes each event. */
#include <search.h>

#include "model.h"

static void *targets;

static int compare(const void *left, const void *right) {
    const Target *a = left, *b = right;

    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (a->id > b->id) - (a->id < b->id);
}

Target *target_find(TargetKind kind, uint64_t id) {
    static Target key;

    key.kind = kind;
    key.id = id;
    Target **found = tfind(&key, &targets, compare);
    return found ? *found : NULL;
}

void target_add(TargetKind kind, uint64_t id) {
    Target *target = allocate(sizeof(Target));

    require(!target_find(kind, id), "a new ID for each target");
    target->kind = kind;
    target->id = id;
    require(tsearch(target, &targets, compare), "more memory");
}

int task_cpu(const Target *task) {
    for (int cpu = 0; cpu < machine_cpus(); cpu++)
        if (task->threads[cpu] > 0)
            return cpu;
    return -1;
}

void target_add_threads(Target *target, uint64_t cpu, int n) {
    Group *group;

    update_all_groups();
    for (int i = 0; i < machine_cpus(); i++)
        if (cpu == ANY || cpu == (uint64_t)i)
            target->threads[i] += n;
    if (target->kind == TARGET_TASK)
        TAILQ_FOREACH(group, &all_groups, in_all)
            if (leader_of(group)->target == target)
                group_requeue(group);
}

/* The sum wraps, so a rate is taken back by adding its negative. */
void target_add_rate(Target *target, Rate rate) {
    update_all_groups();
    target->version++;
    for (size_t i = 0; i < target->n_rates; i++) {
        Rate *old = &target->rates[i];

        if (old->type == rate.type && old->config == rate.config && old->cpu == rate.cpu) {
            old->per_second += rate.per_second;
            return;
        }
    }
    target->rates = resize(target->rates, (target->n_rates + 1) * sizeof(Rate));
    target->rates[target->n_rates++] = rate;
}

/* The number of the event's CPUs to which a rate on this CPU, or on ANY, applies. */
static uint64_t cpus_seen(const Event *event, uint64_t cpu) {
    uint64_t n = 0;

    if (!event->pmu->driver->per_socket)
        return event->cpu < 0 || cpu == ANY || cpu == (uint64_t)event->cpu;
    for (int i = 0; i < machine_cpus(); i++)
        n += cpu_socket(i) == cpu_socket(event->cpu) && (cpu == ANY || cpu == (uint64_t)i);
    return n;
}

uint64_t event_rate(Event *event) {
    const Identity *identity = &event->identity;
    const Target *target = event->target;

    if (identity->type == PERF_TYPE_SOFTWARE && (identity->config == PERF_COUNT_SW_CPU_CLOCK ||
                                                 identity->config == PERF_COUNT_SW_TASK_CLOCK))
        return SECOND;
    if (event->rate_version == target->version)
        return event->rate;
    event->rate_version = target->version;
    event->rate = 0;
    for (size_t i = 0; i < target->n_rates; i++)
        if (target->rates[i].type == identity->type && target->rates[i].config == identity->config)
            event->rate += target->rates[i].per_second * cpus_seen(event, target->rates[i].cpu);
    return event->rate;
}
