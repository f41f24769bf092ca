/* SPDX-License-Identifier: MIT */
#include "targets/workload.h"

#include <errno.h>
#include <stdio.h>

#include "targets/cgroups.h"
#include "targets/tasks.h"

Workload *workload_ref(Workload *workload) {
    workload->references++;
    return workload;
}

void workload_unref(Workload *workload) {
    if (workload && --workload->references == 0)
        free(workload);
}

int target_scan_add(TargetScan *scan, Workload workload) {
    char key[64] = "";

    if (workload.kind != WORKLOAD_MACHINE)
        (void)snprintf(key, sizeof(key), "%d.%d.%d.%ju", workload.kind, workload.pid, workload.tid,
                       (uintmax_t)workload.identity);
    workload.key = key;
    workload.references = 1;

    const char **texts[] = {&workload.path, &workload.name, &workload.labels, &workload.key};
    size_t size = sizeof(Workload);
    FOREACH(text, texts, ELEMENTSOF(texts))
        size += strlen(or_empty(**text)) + 1;
    AUTO_FREE Workload *copy = malloc(size);
    Workload **slot = copy ? APPEND(scan->items, scan->n) : NULL;
    if (!slot)
        return -ENOMEM;

    char *next = (char *)(copy + 1);
    FOREACH(text, texts, ELEMENTSOF(texts))
        next = stpcpy(next, or_empty(TAKE(**text, next))) + 1;
    *copy = workload;
    *slot = TAKE_PTR(copy);
    return 0;
}

int target_scan_take(TargetScan *scan, const Config *config, const SectionConfig *section,
                     unsigned kinds) {
    int r = kinds & KIND_BIT(WORKLOAD_MACHINE)
                ? target_scan_add(scan, (Workload){.kind = WORKLOAD_MACHINE})
                : 0;

    if (r >= 0 && (kinds & KIND_BIT(WORKLOAD_CGROUP)))
        r = find_cgroups(scan, config->sysfs, &section->cgroups);
    if (r >= 0 && (kinds & (KIND_BIT(WORKLOAD_PROCESS) | KIND_BIT(WORKLOAD_THREAD))))
        r = find_tasks(scan, config->procfs, section, kinds);
    return r;
}

void target_scan_done(TargetScan *scan) {
    FOREACH(workload, scan->items, scan->n)
        workload_unref(*workload);
    free(scan->items);
    failure_unref(scan->failure);
    *scan = (TargetScan){0};
}
