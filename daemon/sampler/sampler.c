/* SPDX-License-Identifier: MIT */
#include "sampler/sampler.h"

#include "base/timer.h"
#include "sampler/scheduler.h"

/* How long a reload waits for a slow discovery before the other sections go ahead. */
#define SWITCH_TIMEOUT SECOND
/* How long a section that hangs in the kernel may keep the rest from being called ready. */
#define SETTLE_TIMEOUT (20 * SECOND)
#define MACHINE_CHECK_INTERVAL SECOND

static void remove_sections(Sampler *sampler, bool all) {
    for (Section *section = TAILQ_FIRST(&sampler->sections), *next; section; section = next) {
        next = TAILQ_NEXT(section, link);
        if (all || section->phase == PHASE_REMOVED) {
            TAILQ_REMOVE(&sampler->sections, section, link);
            section_free(section);
        }
    }
}

/* A second discovery follows the first, since a new PMU's directory is there before its files are.
 */
static void check_machine(Sampler *sampler, usec_t now) {
    bool changed = false;
    Section *section;

    if (now < sampler->next_machine_check)
        return;
    sampler->next_machine_check = next_multiple(&sampler->services, MACHINE_CHECK_INTERVAL, now);
    store_expire(&sampler->services.store, now);

    /* A discovery may have seen a CPU offline that is back by now, so the machine is compared with
     * what each section saw, and not with the last check. */
    uint64_t fingerprint = machine_files_fingerprint(&sampler->machine, sampler->config->sysfs);
    TAILQ_FOREACH(section, &sampler->sections, link)
        changed |= section->phase == PHASE_STEADY && section->fingerprint != 0 &&
                   section->fingerprint != fingerprint;
    if (changed || sampler->machine_changed_last_time)
        TAILQ_FOREACH(section, &sampler->sections, link)
            section_rediscover(section);
    sampler->machine_changed_last_time = changed;
}

static bool awaits_discoveries(const Sampler *sampler, usec_t now) {
    const Section *section;

    if (sampler->phase != SAMPLER_SWITCHING || !sampler->ready ||
        now >= sampler->configured_at + SWITCH_TIMEOUT)
        return false;
    TAILQ_FOREACH(section, &sampler->sections, link)
        if (!section->tried && section->phase < PHASE_DISCOVERED)
            return true;
    return false;
}

/* All acquire before any lets go, so a counter may move between sections without a gap. */
static void switch_plans(Sampler *sampler, usec_t now) {
    Section *section;

    if (awaits_discoveries(sampler, now))
        return;
    TAILQ_FOREACH(section, &sampler->sections, link)
        section_prepare(section);
    TAILQ_FOREACH(section, &sampler->sections, link)
        section_commit(section);
    if (sampler->phase == SAMPLER_SWITCHING) {
        remove_sections(sampler, false);
        sampler->phase = SAMPLER_SETTLING;
    }
}

static void check_settled(Sampler *sampler, usec_t now) {
    Section *section;

    if (sampler->phase != SAMPLER_SETTLING)
        return;
    TAILQ_FOREACH(section, &sampler->sections, link) {
        if (section_is_settled(section))
            continue;
        if (now < sampler->configured_at + SETTLE_TIMEOUT)
            return;
        section_report_hang(section);
    }
    sampler->phase = SAMPLER_RUNNING;
    sampler->ready = true;
    if (sampler->hooks.settled)
        sampler->hooks.settled(sampler->hooks.userdata);
}

static void check_refreshed(Sampler *sampler, usec_t now) {
    const Section *section;

    if (sampler->refresh_deadline == 0)
        return;
    TAILQ_FOREACH(section, &sampler->sections, link)
        SOURCES_FOREACH(source, section)
            if (source->read_state != READ_NONE && !source_is_stalled(source, now) &&
                now < sampler->refresh_deadline)
                return;
    sampler->refresh_deadline = 0;
    sampler->hooks.refreshed(sampler->hooks.userdata);
}

static void check_released(Sampler *sampler) {
    if (!sampler->owes_released_hook || sampler->services.hardware_holds > 0)
        return;
    sampler->owes_released_hook = false;
    sampler->hooks.released(sampler->hooks.userdata);
}

static usec_t next_pass(const Sampler *sampler) {
    usec_t when = sampler->next_machine_check;
    const Section *section;

    if (sampler->phase == SAMPLER_SWITCHING)
        when = MIN(when, sampler->configured_at + SWITCH_TIMEOUT);
    if (sampler->refresh_deadline != 0)
        when = MIN(when, sampler->refresh_deadline);
    TAILQ_FOREACH(section, &sampler->sections, link)
        when = MIN(when, section_next_pass(section));
    return when;
}

/* One timer serves every section's deadline, so those that are due together cost one wake-up. */
static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    Sampler *sampler = userdata;
    Section *section;

    sampler->services.round++;
    switch_plans(sampler, now_usec());
    TAILQ_FOREACH(section, &sampler->sections, link)
        section_update(section);

    usec_t now = now_usec();
    sampler->services.round++;
    TAILQ_FOREACH(section, &sampler->sections, link)
        sampler->ticks += section_tick(section, now) && section->state != SECTION_ABSENT;
    check_machine(sampler, now);
    TAILQ_FOREACH(section, &sampler->sections, link)
        section_start_work(section, now);

    check_refreshed(sampler, now);
    check_settled(sampler, now);
    check_released(sampler);
    timer_set(timer, next_pass(sampler));

    return 0;
}

int sampler_new(sd_event *loop, const Collector *const *collectors, SamplerHooks hooks,
                Sampler **ret) {
    static const Metric paused = {"pmud_paused", METRIC_GAUGE,
                                  "1 while 'pmud pause' has the hardware counters given back."};
    CLEANUP(sampler_freep) Sampler *sampler = calloc(1, sizeof(Sampler));
    if (!sampler)
        return -ENOMEM;

    *sampler = (Sampler){
        .services = {.resources.store = &sampler->services.store,
                     .collectors = collectors,
                     .epoch = now_usec()},
        .hooks = hooks,
        .publication = PUBLICATION_INIT,
        .machine = MACHINE_FILES_INIT,
    };
    TAILQ_INIT(&sampler->sections);

    int r = store_init(&sampler->services.store);
    if (r >= 0)
        r = workers_new(loop, &sampler->services.workers);
    if (r >= 0)
        r = timer_new(loop, on_timer, sampler, &sampler->services.timer);
    if (r >= 0)
        r = series_acquire(&sampler->services.store, NULL, &paused, NULL, &sampler->paused_metric);
    if (r < 0)
        return r;
    series_set(sampler->paused_metric, 0);
    *ret = TAKE_PTR(sampler);
    return 0;
}

void sampler_stop(Sampler *sampler) {
    remove_sections(sampler, true);
    sampler->phase = SAMPLER_RUNNING;
    sampler->owes_released_hook = false;
    sampler->refresh_deadline = 0;
    if (sampler->services.timer)
        timer_set(sampler->services.timer, NEVER);
}

bool sampler_is_closing(const Sampler *sampler) {
    return sampler->services.workers && workers_pending(sampler->services.workers) > 0;
}

void sampler_free(Sampler *sampler) {
    sampler_stop(sampler);
    if (sampler_is_closing(sampler))
        return;
    sd_event_source_unref(sampler->services.timer);
    workers_free(sampler->services.workers);
    publication_done(&sampler->publication);
    machine_files_done(&sampler->machine);
    series_release(&sampler->paused_metric);
    store_done(&sampler->services.store);
    config_unref(sampler->config);
    free(sampler);
}

static Section *find_section(const Sampler *sampler, const char *name) {
    Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link)
        if (streq(section->name, name))
            return section;
    return NULL;
}

static int add_sections(Sampler *sampler, Config *config) {
    TAILQ_HEAD(, Section) added = TAILQ_HEAD_INITIALIZER(added);
    Section *section;

    FOREACH(settings, config->sections, config->n_sections) {
        if (settings->enabled == ENABLED_NO || find_section(sampler, settings->name))
            continue;

        int r = section_new(&sampler->services, config, settings, &section);
        if (r < 0) {
            while ((section = TAILQ_FIRST(&added))) {
                TAILQ_REMOVE(&added, section, link);
                section_free(section);
            }
            return r;
        }

        TAILQ_INSERT_TAIL(&added, section, link);
    }
    TAILQ_CONCAT(&sampler->sections, &added, link);
    return 0;
}

int sampler_configure(Sampler *sampler, Config *config) {
    Section *section;

    int r = add_sections(sampler, config);
    if (r < 0)
        return r;
    TAILQ_FOREACH(section, &sampler->sections, link) {
        const SectionConfig *settings = config_find_section(config, section->name);

        section_reconfigure(section, config,
                            settings && settings->enabled != ENABLED_NO ? settings : NULL);
    }
    if (sampler->config && !streq(sampler->config->sysfs, config->sysfs))
        machine_files_done(&sampler->machine);
    (void)config_ref(config);
    config_unref(sampler->config);
    sampler->config = config;
    sampler->configured_at = now_usec();
    sampler->services.store.layout_changed = true;
    sampler->phase = SAMPLER_SWITCHING;
    timer_set(sampler->services.timer, 0);
    return 0;
}

void sampler_set_paused(Sampler *sampler, bool paused) {
    Section *section;

    sampler->services.paused = sampler->owes_released_hook = paused;
    sampler->services.round++;
    series_set(sampler->paused_metric, paused);
    TAILQ_FOREACH(section, &sampler->sections, link) {
        SOURCES_FOREACH(source, section)
            source->needs_update = true;
        section_update(section);
    }
    timer_set(sampler->services.timer, 0);
}

void sampler_refresh(Sampler *sampler) {
    usec_t now = now_usec();
    Section *section;

    sampler->services.round++;
    TAILQ_FOREACH(section, &sampler->sections, link)
        SOURCES_FOREACH(source, section)
            if (now - source->read_at >= sampler->config->max_age)
                source_read(source);
    sampler->refresh_deadline = now + READ_TIMEOUT;
    check_refreshed(sampler, now);
    if (sampler->refresh_deadline != 0)
        timer_set(sampler->services.timer, 0);
}

int sampler_publish(Sampler *sampler, SnapshotInfo *ret) {
    usec_t now = now_usec(), oldest = now;
    const Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link) {
        section_prepare_snapshot(section);
        SOURCES_FOREACH(source, section)
            if (source->config && !source_is_stalled(source, now))
                oldest = MIN(oldest, source->read_at);
    }
    int r = publish(&sampler->publication, &sampler->services.store, sampler->config);
    if (r < 0)
        return r;
    *ret = (SnapshotInfo){clock_usec(CLOCK_REALTIME), oldest + sampler->config->max_age,
                          sampler->ready};
    return 0;
}

bool sampler_has_rates(const Sampler *sampler) {
    const Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link) {
        bool counts = section->state == SECTION_UP || section->state == SECTION_DEGRADED;

        SOURCES_FOREACH(source, section)
            if (counts && source->metrics.ticks < (source->metrics.has_latecomers ? 4 : 2) &&
                !source_is_stalled(source, now_usec()))
                return false;
    }
    return sampler->ready;
}
