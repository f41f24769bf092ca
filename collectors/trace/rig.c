/* SPDX-License-Identifier: MIT */
#include "collectors/trace/rig.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "bpf/explain.h"
#include "metrics/histogram.h"
#include "perf/counting/diagnose.h"
#include "perf/event/tracefs.h"

static void detach(Attachment *attachment) {
    closep(&attachment->event);
    closep(&attachment->program);
}

/* One event serves all CPUs. It stays disabled, since the program runs all the same. */
static Failure *attach_to_event(const Rig *rig, const Hook *hook, Attachment *attachment) {
    const EventTraits traits = {hook->encoding, .sharing = SHARING_SOFTWARE, .file = hook->file};
    const OpenSite site = {.cpu = sched_getcpu(), .pid = -1, .leader = -1};
    Facts facts = {0};

    int r = attachment->event = perf_open(&traits, site);
    if (r < 0) {
        facts_gather(&facts, rig->config->procfs);
        return explain_open_failure(&facts, &traits, trials_run(&traits, site, r), r);
    }
    r = perf_set_program(attachment->event, attachment->program);
    if (r == -E2BIG)
        return failure_new(REASON_BUSY, r, "use it in fewer metrics",
                           "%s has as many BPF programs as the kernel allows", hook->tracepoint);
    if (r == -EINVAL)
        return failure_new(REASON_UNSUPPORTED, r, "count it in [soft]",
                           "%s is no tracepoint of the kernel's own", hook->tracepoint);
    return r < 0 ? failure_from_errno(r, "attaching a BPF program to %s", hook->tracepoint) : NULL;
}

static Failure *attach_raw(const Hook *hook, Attachment *attachment) {
    int r = attachment->event = tracer_attach_raw(attachment->program, hook->tracepoint);

    if (r == -ENOENT)
        return failure_new(REASON_UNSUPPORTED, r, "count it in [soft], if 'pmud list' has it",
                           "this kernel has no tracepoint %s that BPF can see", hook->tracepoint);
    return r < 0 ? explain_bpf_failure(r) : NULL;
}

/* Call detach() whatever this returns. */
static Failure *attach(const Rig *rig, const Hook *hook, uint32_t task_level, Attachment *ret) {
    HookSpec spec = hook->spec;
    uint64_t bounds[HISTOGRAM_BINS];

    spec.task_level = task_level;
    histogram_bounds(rig->recipe->definition.measure == MEASURE_LATENCY, bounds);
    memcpy(spec.bounds, bounds, sizeof(bounds));
    *ret = (Attachment){
        hook->identity, tracer_load_program(rig->tracer, hook->kind, &spec, rig->processes), -1,
        .is_flush = spec.action == ACTION_TASK_FLUSH,
        .tells_skips = spec.witness == 0 && spec.action != ACTION_REQUEST_DESCRIBED};
    if (ret->program < 0)
        return explain_bpf_failure(ret->program);
    if (ret->is_flush)
        return NULL;
    return hook->kind == HOOK_RAW ? attach_raw(hook, ret) : attach_to_event(rig, hook, ret);
}

/* Finds HookSpec.task_level from a tracepoint that only tasks fire. */
static Failure *find_task_level(const Rig *rig, uint32_t *ret) {
    static _Atomic uint32_t known;
    Hook hook = {HOOK_TRACEPOINT,
                 "task:task_rename",
                 {PERF_TYPE_TRACEPOINT},
                 .spec = {rig->tracer->shape, ACTION_CALIBRATE}};
    CLEANUP(detach) Attachment attachment = {.program = -1, .event = -1};
    Failure *failure = NULL;
    char name[16];

    if ((*ret = known) != 0)
        return NULL;
    AUTO_CLOSE int tracefs = tracefs_open(rig->config->sysfs, &failure);
    int r = tracefs < 0 ? 0 : tracefs_id(tracefs, hook.tracepoint, &hook.encoding.config[0]);
    if (r < 0)
        return failure_from_errno(r, "the id of %s in tracefs", hook.tracepoint);
    if (failure || (failure = attach(rig, &hook, 0, &attachment)))
        return failure;

    if (prctl(PR_GET_NAME, name) < 0 || prctl(PR_SET_NAME, name) < 0)
        return failure_from_errno(errno, "renaming a thread");
    FOREACH(cpu, rig->tracer->cpus, rig->tracer->shape.n_cpus)
        *ret = MAX(*ret, (uint32_t)cpu->task_level);
    known = *ret;
    return *ret != 0
               ? NULL
               : failure_new(REASON_UNSUPPORTED, 0, "count it for the machine",
                             "pmud cannot tell a task's hits from an interrupt's on this kernel");
}

static Failure *add_attachment(Rig *rig, const Hook *hook) {
    uint32_t task_level = 0;

    FOREACH(attachment, rig->attachments, rig->n_attachments)
        if (attachment->identity == hook->identity)
            return NULL;

    Failure *failure = hook->tells_interrupts ? find_task_level(rig, &task_level) : NULL;
    Attachment *attachment = failure ? NULL : APPEND(rig->attachments, rig->n_attachments);
    if (!attachment)
        return failure ? failure : failure_from_errno(-ENOMEM, "%s", hook->tracepoint);
    return attach(rig, hook, task_level, attachment);
}

static bool has_hook(const Recipe *recipe, uint64_t identity) {
    FOREACH(hook, recipe->hooks, recipe->n_hooks)
        if (hook->identity == identity)
            return true;
    return false;
}

/* Keeps only those of the recipe, which may be NULL. */
static void remove_attachments(Rig *rig, const Recipe *recipe) {
    size_t n = 0;

    for (size_t i = rig->n_attachments; i-- > 0;)
        if (!recipe || !has_hook(recipe, rig->attachments[i].identity))
            detach(&rig->attachments[i]);
    FOREACH(attachment, rig->attachments, rig->n_attachments)
        if (attachment->program >= 0)
            rig->attachments[n++] = *attachment;
    rig->n_attachments = n;
}

/* Old probes go first: in a file that was rewritten, the kernel would give a new probe the
 * instruction that an old one has displaced. */
static void run_setup(Job *job) {
    Rig *rig = CONTAINER_OF(job, Rig, setup);
    bool is_new = !rig->tracer;

    int r = is_new ? tracer_new(&rig->recipe->shape, &rig->tracer) : 0;
    if (r < 0)
        rig->failure = explain_bpf_failure(r);
    FOREACH(cpu, is_new && r >= 0 ? rig->tracer->cpus : NULL, rig->recipe->shape.n_cpus)
        cpu->is_muted = rig->starts_muted;
    remove_attachments(rig, rig->recipe);
    FOREACH(hook, rig->recipe->hooks, rig->recipe->n_hooks)
        if (!rig->failure)
            rig->failure = add_attachment(rig, hook);
    if (rig->failure)
        remove_attachments(rig, NULL);
}

static void finish_setup(Job *job) {
    source_wants_update(CONTAINER_OF(job, Rig, setup)->source);
}

static void release_setup(Job *job) {
    CONTAINER_OF(job, Rig, setup)->is_busy = false;
}

void rig_set_up(Rig *rig, Recipe *recipe) {
    size_t wanted = TRACER_DESCRIPTORS + 2 * recipe->n_hooks;

    assert(!rig->is_busy && !rig->failure);
    recipe_ref(recipe);
    recipe_unref(rig->recipe);
    rig->recipe = recipe;
    if (wanted > rig->descriptors &&
        !budget_promise(rig->budget, &rig->descriptors, wanted - rig->descriptors)) {
        rig->failure =
            failure_from_errno(-EMFILE, "the BPF programs of %s", recipe->definition.name);
        return;
    }
    config_set(&rig->config, rig->source->config);
    rig->is_busy = true;
    rig->setup = (Job){run_setup, finish_setup, release_setup};
    work_queue_submit(rig->source->queue, &rig->setup);
}

int rig_new(Source *source, Budget *budget, int processes, Rig **ret) {
    AUTO_CLOSE int copy = processes < 0 ? -1 : fcntl(processes, F_DUPFD_CLOEXEC, 0);

    if (processes >= 0 && copy < 0)
        return -errno;
    if (!(*ret = malloc(sizeof(Rig))))
        return -ENOMEM;
    **ret = (Rig){source, .budget = budget, .processes = TAKE_FD(copy)};
    return 0;
}

static void run_teardown(Job *job) {
    Rig *rig = CONTAINER_OF(job, Rig, teardown);

    remove_attachments(rig, NULL);
    if (rig->tracer)
        tracer_free(rig->tracer);
    closep(&rig->processes);
}

static void finish_teardown(Job *job) {
    Rig *rig = CONTAINER_OF(job, Rig, teardown);

    recipe_unref(rig->recipe);
    config_unref(rig->config);
    failure_unref(rig->failure);
    free(rig->attachments);
    free(rig);
}

/* The queue keeps the order, so a successor's descriptors are opened after these are closed. */
void rig_free(Rig *rig) {
    if (!rig)
        return;
    if (rig->is_busy)
        job_cancel(&rig->setup);
    budget_redeem(rig->budget, &rig->descriptors);
    rig->teardown = (Job){run_teardown, finish_teardown};
    work_queue_submit(rig->source->queue, &rig->teardown);
}

void rig_hand_over(const Rig *old, const Rig *successor) {
    for (size_t i = 0; i < successor->tracer->shape.n_cpus; i++) {
        TraceCpu *from = &old->tracer->cpus[i], *to = &successor->tracer->cpus[i];

        /* The running task's wait has been counted if it has been flushed. */
        if (__atomic_load_n(&from->wait, __ATOMIC_RELAXED) == 0)
            __atomic_store_n(&to->wait, 0, __ATOMIC_RELAXED);
        __atomic_store_n(&from->is_muted, true, __ATOMIC_RELAXED);
        __atomic_store_n(&to->is_muted, false, __ATOMIC_RELAXED);
    }
}

void rig_flush(const Rig *rig, const CpuSet *quiet) {
    if (rig->is_busy)
        return;
    FOREACH(attachment, rig->attachments, rig->n_attachments)
        for (uint32_t cpu = 0; attachment->is_flush && cpu < rig->tracer->shape.n_cpus; cpu++)
            if (__atomic_load_n(&rig->tracer->cpus[cpu].wait, __ATOMIC_RELAXED) != 0 &&
                !cpuset_has(quiet, (int)cpu))
                (void)tracer_run_on(attachment->program, (int)cpu);
}

uint64_t rig_take_skipped(Rig *rig) {
    uint64_t n = 0;

    if (rig->is_busy)
        return 0;
    FOREACH(attachment, rig->attachments, rig->n_attachments) {
        uint64_t skipped = attachment->tells_skips ? tracer_skipped_runs(attachment->program) : 0;

        n += skipped - MIN(skipped, attachment->skipped);
        attachment->skipped = MAX(skipped, attachment->skipped);
    }
    return n;
}
