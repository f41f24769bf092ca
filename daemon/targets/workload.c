/* SPDX-License-Identifier: MIT */
#include "targets/workload.h"

Workload *workload_new(const Workload *description, const Label *labels) {
    const char *path = or_empty(description->path), *name = or_empty(description->name);
    char key[64];

    (void)snprintf(key, sizeof(key), "%d.%d.%d.%ju", description->kind, description->pid,
                   description->tid, (uintmax_t)description->identity);
    AUTO_FREE Workload *workload =
        malloc(sizeof(Workload) + strlen(path) + strlen(name) + strlen(key) + 3);
    if (!workload)
        return NULL;

    char *texts = (char *)(workload + 1);
    *workload = *description;
    workload->references = 1;
    workload->path = texts;
    workload->name = texts = stpcpy(texts, path) + 1;
    workload->key.text = texts = stpcpy(texts, name) + 1;
    (void)stpcpy(texts, key);
    workload->labels = labels_copy(labels);
    return workload->labels ? TAKE_PTR(workload) : NULL;
}

static void workload_free(Workload *workload) {
    free(workload->labels);
    free(workload);
}
DEFINE_REFERENCES(Workload, workload, workload_free)

int target_scan_add(TargetScan *scan, const Workload *description, const Label *labels) {
    Workload *workload = workload_new(description, labels);
    Workload **slot = workload ? APPEND(scan->items, scan->n) : NULL;

    if (!slot) {
        workload_unref(workload);
        return -ENOMEM;
    }
    *slot = workload;
    return 0;
}

int target_scan_note_glob(TargetScan *scan, const char *glob, const char *format, ...) {
    char note[1024];

    FORMAT_ARGUMENTS(note, format);
    return list_add(&scan->unmatched, glob, note, (Origin){0});
}

void target_scan_clear(TargetScan *scan) {
    FOREACH(workload, scan->items, scan->n)
        workload_unref(*workload);
    free(TAKE_PTR(scan->items));
    scan->n = 0;
    list_done(&scan->unmatched);
    cgroup_watches_done(&scan->watches);
    failure_unref(TAKE_PTR(scan->failure));
}
