/* SPDX-License-Identifier: MIT */
/* When a probed file is replaced, processes that run the old one hit only the old probes. So a new
 * plan takes these over, as further parts of the same sums. */
#include "perf/plan/plan.h"

/* In case it cannot be told when the last process has let go of a version. */
#define OLD_VERSIONS_MAX 8

static bool same_inode(const ProbedFile *a, const ProbedFile *b) {
    return a->fd >= 0 && b->fd >= 0 && a->device == b->device && a->inode == b->inode;
}

static const ProbedFile *current_version(const Plan *plan, const char *path) {
    FOREACH(file, plan->files, plan->n_files)
        if (streq((*file)->path, path))
            return *file;
    return NULL;
}

/* The event that is now written as the old one was; it may have failed. */
static const PlannedEvent *find_successor(const Plan *plan, const PlannedEvent *old) {
    FOREACH(event, plan->events, plan->n_events)
        if (event->age == 0 && streq(event->name, old->name) &&
            streq(or_empty(event->lineage), old->lineage))
            return event;
    return NULL;
}

static int add_old_event(Plan *plan, const PlannedEvent *old, unsigned age) {
    PlannedEvent *event = APPEND(plan->events, plan->n_events);

    if (!event)
        return -ENOMEM;
    *event = (PlannedEvent){.code = event_code_ref(old->code),
                            .scale = old->scale,
                            .cpu_map = plan->plain_cpu_map,
                            .scope = plan->uninherited_scope,
                            .age = age};
    if (set_text(&event->name, old->name) < 0 || set_text(&event->lineage, old->lineage) < 0 ||
        set_text(&event->metric, old->metric) < 0 || set_text(&event->help, old->help) < 0 ||
        set_text(&event->labels, old->labels) < 0)
        return -ENOMEM;
    return 0;
}

/* The kernel keeps the instruction that a probe displaced for as long as any probe is on that spot.
 * In a file that was rewritten in place it is stale, so the old probes have to go first. */
static void mark_rewritten(Plan *plan, const ProbedFile *file) {
    FOREACH(event, plan->events, plan->n_events)
        if (!event->failure && event->code->traits.file == file)
            event->code->awaits_closes = true;
}

static bool is_unused(const Plan *plan, const ProbedFile *file) {
    FOREACH(version, plan->unused_versions, plan->n_unused_versions)
        if (*version == file->version)
            return true;
    return false;
}

int plan_succeed(Plan *plan, const Plan *old) {
    FOREACH(event, old->events, old->n_events) {
        const ProbedFile *file = event->failure ? NULL : event->code->traits.file;
        const ProbedFile *current = file ? current_version(plan, file->path) : NULL;

        if (!current)
            continue;
        if (same_inode(file, current)) {
            if (file->version != current->version)
                mark_rewritten(plan, current);
            continue;
        }
        const ProbedFile *previous = current_version(old, file->path);
        unsigned age = event->age + (event->age == 0 || previous->version != current->version);
        if (age <= OLD_VERSIONS_MAX && !is_unused(old, file) && plan->plain_cpu_map &&
            !plan->plain_cpu_map->failure && find_successor(plan, event) &&
            add_old_event(plan, event, age) < 0)
            return -ENOMEM;
    }
    return 0;
}
