/* SPDX-License-Identifier: MIT */
#include "sampler/section.h"

#include "base/log.h"
#include "base/timer.h"
#include "metrics/naming.h"
#include "sampler/machine.h"

#define FIRST_RETRY SECOND
#define LAST_RETRY MINUTE

struct DiscoveryJob {
    Job job;
    Section *section; /* NULL once it is gone */
    Config *config;
    Discovery discovery;
    void *plans[PARTS_MAX];
    uint64_t fingerprint;
    int result;
    bool finished;
};

int discovery_note(Discovery *discovery, const char *format, ...) {
    AUTO_BUFFER Buffer note = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&note, format, arguments);
    va_end(arguments);
    if (!buffer_text(&note))
        return -ENOMEM;
    return strings_contain(&discovery->notes, note.data)
               ? 0
               : strings_add(&discovery->notes, note.data);
}

static void discovery_job_free(DiscoveryJob *job) {
    const Collector *collector = collector_of(job->discovery.section);

    for (size_t i = 0; i < PARTS_MAX; i++)
        if (job->plans[i])
            collector->parts[i].ops->free_plan(job->plans[i]);
    strings_done(&job->discovery.notes);
    config_unref(job->config);
    free(job);
}
DEFINE_CLEANUP(DiscoveryJob, discovery_job_free)

static void run_discovery(Job *base) {
    DiscoveryJob *job = CONTAINER_OF(base, DiscoveryJob, job);
    const Collector *collector = collector_of(job->discovery.section);

    job->fingerprint = machine_fingerprint(job->config->sysfs);
    for (size_t i = 0; i < collector_n_parts(collector) && job->result >= 0; i++)
        if (collector->parts[i].ops->discovery)
            job->result = collector->parts[i].ops->discovery(collector->parts[i].driver,
                                                             &job->discovery, &job->plans[i]);
    /* If the machine changed meanwhile, the plan may fit neither state. */
    if (machine_fingerprint(job->config->sysfs) != job->fingerprint)
        job->fingerprint = ~job->fingerprint;
}

static void discovery_done(Job *base) {
    DiscoveryJob *job = CONTAINER_OF(base, DiscoveryJob, job);

    if (!job->section) {
        discovery_job_free(job);
        return;
    }
    job->finished = true;
    timer_set(job->section->services->timer, 0);
}

static void on_resource_news(ResourceUser *user) {
    source_wants_update(source_of(user));
}

static int add_source(Section *section, const Part *part) {
    Source *source = calloc(1, part->ops->size);
    if (!source)
        return -ENOMEM;

    *source = (Source){.ops = part->ops,
                       .driver = part->driver,
                       .section = section,
                       .user = {section->name, on_resource_news},
                       .sampled_at = now_usec()};
    metric_owner_init(&source->metrics, section->name, section->collector->type.name);
    section->sources[section->n_sources++] = source;
    return 0;
}

static int attach_metrics(Section *section) {
    static const Metric up = {"pmud_collector_up", METRIC_GAUGE,
                              .help = "0 if every event of the section has failed."};
    static const Metric age = {"pmud_sample_age_seconds", METRIC_AGE,
                               .help = "Time since the section was last read.", .unit = "seconds"};
    AUTO_BUFFER Buffer labels = {0};

    labels_add(&labels, "section", section->name);
    int r = input_attach(&section->up_metric, &section->services->store, &up, buffer_text(&labels));
    return r < 0 ? r
                 : input_attach(&section->age_metric, &section->services->store, &age,
                                buffer_text(&labels));
}

static void export_age(Section *section) {
    usec_t oldest = NEVER;

    FOREACH(source, section->sources, section->n_sources)
        oldest = MIN(oldest, (*source)->sampled_at);
    if (section->state == SECTION_ABSENT)
        input_set_state(&section->age_metric, INPUT_FAILED);
    else
        input_set_value(&section->age_metric, oldest);
}

int section_new(Services *services, Config *config, const SectionConfig *settings, Section **ret) {
    CLEANUP(section_freep) Section *section = calloc(1, sizeof(Section));
    if (!section)
        return -ENOMEM;

    section->collector = collector_of(settings);
    section->services = services;
    section->name = strdup(settings->name);
    section->queue = work_queue_new(services->workers);
    event_table_init(&section->events, section->name, &services->store);
    if (!section->name || !section->queue || attach_metrics(section) < 0)
        return -ENOMEM;
    FOREACH(part, section->collector->parts, collector_n_parts(section->collector))
        if (add_source(section, part) < 0)
            return -ENOMEM;
    section_reconfigure(section, config, settings);
    export_age(section);
    *ret = TAKE_PTR(section);
    return 0;
}

void section_free(Section *section) {
    if (section->discovery && section->discovery->finished)
        discovery_job_free(section->discovery);
    else if (section->discovery)
        section->discovery->section = NULL;
    analysis_done(&section->analysis);
    FOREACH(source, section->sources, section->n_sources) {
        (*source)->ops->done(*source);
        metric_owner_done(&(*source)->metrics);
        free(*source);
    }
    event_release(section->trouble);
    input_forget(&section->up_metric);
    input_forget(&section->age_metric);
    strings_done(&section->notes);
    work_queue_release(section->queue);
    config_unref(section->config);
    free(section->name);
    free(section);
}

void section_reconfigure(Section *section, Config *config, const SectionConfig *settings) {
    config_unref(TAKE(section->config, config_ref(config)));
    section->settings = settings;
    section->outdated = true;
    section->back_off = FIRST_RETRY;
    section->discovery_due = 0;
}

void section_rediscover_by(Section *section, usec_t when) {
    if (when < section->discovery_due)
        timer_set(section->services->timer, 0);
    section->discovery_due = MIN(section->discovery_due, when);
}

usec_t section_next_discovery(const Section *section) {
    return section->discovery || section->removed ? NEVER : section->discovery_due;
}

static void retry_later(Section *section, usec_t now) {
    if (section->discovery_due != NEVER || section->discovery)
        return;
    section->discovery_due = now + section->back_off;
    section->back_off = MIN(section->back_off * 2, LAST_RETRY);
}

static SectionState judge(const Section *section) {
    bool counts = false, failed = false, starting = section->outdated;
    const EventStatus *status;

    TAILQ_FOREACH(status, &section->events.list, link) {
        counts |= status->verdict.counts || status->verdict.state == EVENT_IDLE ||
                  status->verdict.state == EVENT_PAUSED;
        failed |= status->verdict.state == EVENT_FAILED;
        starting |= status->verdict.state == EVENT_STARTING;
    }
    if (counts)
        return failed ? SECTION_DEGRADED : SECTION_UP;
    if (starting && !section->trouble)
        return SECTION_STARTING;
    return failed || section->settings->enabled == ENABLED_YES ? SECTION_FAILED : SECTION_ABSENT;
}

static void decide(Section *section, usec_t now) {
    event_table_decide(&section->events);

    SectionState state = judge(section);
    if (state == SECTION_FAILED || state == SECTION_DEGRADED)
        retry_later(section, now);
    else if (state != SECTION_STARTING)
        section->back_off = FIRST_RETRY;
    if (state == SECTION_STARTING)
        return;

    section->state = state;
    if (state == SECTION_ABSENT)
        input_set_state(&section->up_metric, INPUT_FAILED);
    else
        input_set_value(&section->up_metric, state != SECTION_FAILED);
    if (section->fingerprint != 0)
        export_age(section);
}

/* Takes the failure. */
static void fail_section(Section *section, Failure *failure, usec_t now) {
    if (!section->trouble)
        section->trouble = event_acquire(&section->events, "*");
    if (section->trouble)
        event_vote(section->trouble, EVENT_FAILED, failure);
    failure_unref(failure);
    FOREACH(source, section->sources, section->n_sources)
        source_wants_update(*source);
    retry_later(section, now);
}

static void report_trouble(Section *section, int code, usec_t now) {
    section->outdated = false;
    fail_section(section, failure_from_errno(code, "the section cannot be set up"), now);
}

void section_report_hang(Section *section, usec_t now) {
    fail_section(section,
                 failure_new(REASON_IO, 0, "see the kernel's log (dmesg) for a driver that hangs",
                             "a call into the kernel that sets the section up has not returned"),
                 now);
}

void section_start_discovery(Section *section, usec_t now) {
    if (section_next_discovery(section) > now)
        return;
    section->discovery_due = NEVER;

    DiscoveryJob *job = calloc(1, sizeof(DiscoveryJob));
    if (!job) {
        report_trouble(section, -ENOMEM, now);
        return;
    }
    *job = (DiscoveryJob){
        .job = {.run = run_discovery, .done = discovery_done},
        .section = section,
        .config = config_ref(section->config),
        .discovery = {section->config, section->settings, section->services->collectors},
    };
    section->discovery = job;
    work_queue_submit(section->queue, &job->job);
}

static void take_notes(Section *section, Strings *notes) {
    FOREACH(note, notes->items, notes->n)
        if (!strings_contain(&section->notes, *note))
            log_info("[%s] %s.", section->name, *note);
    *notes = TAKE(section->notes, *notes);
}

bool section_is_discovered(const Section *section) {
    const DiscoveryJob *job = section->discovery;

    return !section->outdated || (job && job->finished && job->config == section->config);
}

void section_prepare(Section *section, const Round *round) {
    if (!section->discovery || !section->discovery->finished || !section_is_discovered(section))
        return;

    CLEANUP(discovery_job_freep) DiscoveryJob *job = TAKE_PTR(section->discovery);
    int result = job->result;
    for (size_t i = 0; i < section->n_sources && result >= 0; i++) {
        Source *source = section->sources[i];

        result = source->ops->prepare(source, TAKE_PTR(job->plans[i]), round);
        section->prepared[i] = result >= 0;
    }
    if (result < 0) {
        report_trouble(section, result, round->now);
        return;
    }
    event_release(TAKE_PTR(section->trouble));
    take_notes(section, &job->discovery.notes);
    section->fingerprint = job->fingerprint;
    section->outdated = false;
}

void section_commit(Section *section, const Round *round) {
    /* A discovery that a reload has overtaken is of no use. */
    if (section->discovery && section->discovery->finished &&
        section->discovery->config != section->config)
        discovery_job_free(TAKE_PTR(section->discovery));

    for (size_t i = 0; i < section->n_sources; i++)
        if (TAKE(section->prepared[i], false)) {
            section->sources[i]->ops->commit(section->sources[i], round);
            section->sources[i]->needs_update = true;
        }
}

void section_update(Section *section, const Round *round) {
    bool updated = false;

    FOREACH(source, section->sources, section->n_sources)
        if (TAKE((*source)->needs_update, false)) {
            (*source)->ops->update(*source, round);
            updated = true;
        }
    if (updated) {
        decide(section, round->now);
        analysis_update(section, NULL);
    }
}

bool section_is_settled(const Section *section) {
    FOREACH(source, section->sources, section->n_sources)
        if (!(*source)->settled || (*source)->needs_update)
            return false;
    return !section->outdated;
}

const char *section_state_name(SectionState state) {
    static const char *const names[] = {
        [SECTION_STARTING] = "starting", [SECTION_UP] = "up",
        [SECTION_DEGRADED] = "degraded", [SECTION_FAILED] = "failed",
        [SECTION_ABSENT] = "absent",
    };

    return names[state];
}

void source_wants_update(Source *source) {
    if (!TAKE(source->needs_update, true))
        timer_set(source->section->services->timer, 0);
}

void source_sampled(Source *source, const Round *round) {
    source->sampled_at = round->now;
    if (round->tick) {
        metric_owner_tick(&source->metrics, round->now);
        analysis_update(source->section, &source->metrics);
    }
    if (source->section->fingerprint != 0)
        export_age(source->section);
    if (TAKE(source->sampling_since, 0))
        timer_set(source->section->services->timer, 0);
}
