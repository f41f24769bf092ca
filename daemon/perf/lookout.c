/* SPDX-License-Identifier: MIT */
#include "perf/lookout.h"

/* Reading every process's maps is slow, and an old probe that nobody hits costs only descriptors.
 */
#define MAPS_INTERVAL (10 * SECOND)

typedef struct WatchedFile {
    ProbedFile *file;
    bool old;
    bool outdated; /* a current one has been replaced, or an old one is no longer mapped */
} WatchedFile;

struct LookJob {
    Job job;
    Lookout *lookout; /* NULL once it is cancelled */
    Source *source;
    Plan *plan;
    ScanHandler handler;

    Config *config;
    const SectionConfig *section;
    unsigned kinds;
    TargetScan scan;
    int result;
    WatchedFile *files;
    size_t n_files;
};

static unsigned changing_kinds(const Plan *plan) {
    return plan->kinds == KIND_BIT(WORKLOAD_MACHINE) ? 0 : plan->kinds;
}

bool plan_needs_lookout(const Plan *plan) {
    return changing_kinds(plan) != 0 || plan->n_files > 0;
}

static void run_look(Job *base) {
    LookJob *job = CONTAINER_OF(base, LookJob, job);

    job->result = target_scan_take(&job->scan, job->config, job->section, job->kinds);
    FOREACH(watched, job->files, job->n_files) {
        const ProbedFile *file = watched->file;
        watched->outdated = watched->old ? !probed_file_is_mapped(file, job->config->procfs)
                                         : probed_file_version(file->path) != file->version;
    }
}

static void act(LookJob *job) {
    job->lookout->job = NULL;
    FOREACH(watched, job->files, job->n_files) {
        if (!watched->outdated)
            continue;
        uint64_t *unused =
            watched->old ? APPEND(job->plan->unused_versions, job->plan->n_unused_versions) : NULL;
        if (unused)
            *unused = watched->file->version;
        section_rediscover_by(job->source->section, 0);
        source_wants_update(job->source);
    }
    if (job->result >= 0 && job->kinds != 0 && !job->scan.unchanged)
        job->lookout->digest = job->handler(job->source, &job->scan) ? job->scan.digest : 0;
}

static void look_done(Job *base) {
    AUTO_FREE LookJob *job = CONTAINER_OF(base, LookJob, job);

    if (job->lookout)
        act(job);
    FOREACH(watched, job->files, job->n_files)
        probed_file_unref(watched->file);
    free(job->files);
    target_scan_done(&job->scan);
    config_unref(job->config);
}

/* Without memory, the next look tries again. */
static void watch_file(LookJob *job, ProbedFile *file, bool old) {
    FOREACH(watched, job->files, job->n_files)
        if (watched->file == file)
            return;
    WatchedFile *watched = APPEND(job->files, job->n_files);
    if (watched)
        *watched = (WatchedFile){probed_file_ref(file), old};
}

void lookout_start(Lookout *lookout, Source *source, Plan *plan, ScanHandler handler, usec_t now) {
    const Section *section = source->section;
    LookJob *job = lookout->job ? NULL : malloc(sizeof(LookJob));

    if (!job)
        return;
    *job = (LookJob){{.run = run_look, .done = look_done},
                     lookout,
                     source,
                     plan,
                     handler,
                     config_ref(section->config),
                     section->settings,
                     changing_kinds(plan),
                     {.digest = lookout->digest}};
    FOREACH(file, plan->files, plan->n_files)
        watch_file(job, *file, false);
    if (now >= lookout->next_maps_at) {
        lookout->next_maps_at = now + MAPS_INTERVAL;
        FOREACH(event, plan->events, plan->n_events)
            if (event->age > 0)
                watch_file(job, event->code->traits.file, true);
    }
    lookout->job = job;
    work_queue_submit(section->queue, &job->job);
}

void lookout_cancel(Lookout *lookout) {
    lookout->digest = 0;
    if (lookout->job)
        TAKE_PTR(lookout->job)->lookout = NULL;
}
