/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/store.h"
#include "targets/workload.h"

/* The targets of one section. The set finds, admits, limits and expires them for every kind of
 * source, and tells the source which came and went. For the loop's thread. */

/* How long the series of a command's name outlive its last process, at least. */
#define COMMAND_LINGER (10 * MINUTE)

typedef struct Target {
    Label *labels;
    const char *name;
    LIST_HEAD(, Workload) workloads; /* empty while it lingers */
    Index by_key;
    usec_t empty_since; /* 0 unless it lingers */
    bool runs;          /* the latest scan has it, and it has a place within max_targets */
    bool stays;         /* see target_set_mark() */
    bool unconfirmed;   /* its source has met it, but no scan has yet */
    /* The source's: what it keeps for the plan in force, and for one that it has prepared. */
    void *data, *next_data;
    IndexKey key;
    TAILQ_ENTRY(Target) link;
} Target;

/* How a source hears of targets; all are optional. A new target's workloads are added
 * before the target itself. An add may refuse with -EMFILE (descriptors), -EDQUOT (series) or
 * -ENOMEM, and the target is then left out and reported. */
typedef struct TargetOps {
    int (*add_workload)(void *source, Workload *workload);
    void (*remove_workload)(void *source, Workload *workload);
    int (*add_target)(void *source, Target *target);
    void (*remove_target)(void *source, Target *target);
    /* After each scan that has found something, or has failed. */
    void (*after_scan)(void *source);
    /* The last chance to hand on the counts of targets that may be about to go. */
    void (*before_change)(void *source);
} TargetOps;

typedef struct TargetSet {
    const char *section_name;
    Store *store;
    const TargetOps *ops;
    void *source;

    TAILQ_HEAD(, Target) targets;
    Index by_labels;
    size_t n_running;
    Failure *failure; /* of the last scan */

    /* What the last scan looked for, and the next one will. */
    Config *config;
    const SectionConfig *section;
    unsigned kinds;
    bool only_v2, for_bpf;
    uint64_t digest;  /* 0 unless all that it found was admitted */
    TargetScan *scan; /* under way; the owner may cancel it */
    CgroupWatches watches;
    usec_t scan_cost; /* the CPU time of the last */

    size_t room_wanted; /* with less room in the store, another target has been refused */
    Series *running_metric, *skipped_metric, *lost_metric;
    Strings losses;         /* a note on each way in which counts have been lost */
    Strings notes;          /* on its globs */
    Strings logged_globs;   /* under this configuration */
    char skipped_note[512]; /* empty unless targets are left out */
    unsigned logged;        /* a bit for each cause of that */
} TargetSet;

/* It must not move afterwards. Set `source` before the first scan. */
void target_set_init(TargetSet *set, const char *section_name, Store *store, const TargetOps *ops);
void target_set_done(TargetSet *set);

/* Looks for the workloads. For a worker thread. */
void target_scan_run(TargetScan *scan);

/* Works out which targets and workloads would stay after the scan, and changes nothing else. */
void target_set_mark(TargetSet *set, const TargetScan *scan);

/* Follows target_set_mark() for the same scan: lets go of the others, and admits the newcomers as
 * far as there is room. A newcomer never displaces a target that is being counted. */
void target_set_apply(TargetSet *set, TargetScan *scan);

/* The target of a cgroup or a command, or NULL. */
Target *target_set_find(const TargetSet *set, const char *name);
/* For a source that has seen something run under a name that the section selects, and that is no
 * target yet. Adds it if there is room; it lingers unless a scan finds it. Frees no target. */
int target_set_meet(TargetSet *set, const char *name);
/* A target that lingers has run again. */
void target_set_touch(TargetSet *set, Target *target);

/* Adds it to the section's notes for good, unless it is there. */
void target_set_note_loss(TargetSet *set, const char *note);

/* Lets go of the targets that have lingered long enough. Unless nothing can have changed, has a
 * worker scan again, and then marks and applies. */
void target_set_poll(TargetSet *set, WorkQueue *queue);
/* How often that is due just now; NEVER if it is not. */
usec_t target_set_poll_interval(const TargetSet *set);
