/* SPDX-License-Identifier: MIT */
#include "sampler/sampler.h"

#include "base/log.h"
#include "base/timer.h"

/* How long a reload waits for a slow discovery before the other sections go ahead. */
#define SWITCH_TIMEOUT SECOND
/* How long a section that hangs in the kernel may keep the rest from being called ready. */
#define SETTLE_TIMEOUT (20 * SECOND)
/* Less than the 250 ms for which the web process waits. */
#define REFRESH_TIMEOUT (200 * MSEC)
#define LOOK_INTERVAL SECOND

usec_t sampler_next_multiple(const Sampler *sampler, usec_t interval, usec_t after) {
    return after + interval - (after - sampler->epoch) % interval;
}

static void remove_sections(Sampler *sampler, bool all) {
    for (Section *section = TAILQ_FIRST(&sampler->sections), *next; section; section = next) {
        next = TAILQ_NEXT(section, link);
        if (all || section->removed) {
            TAILQ_REMOVE(&sampler->sections, section, link);
            section_free(section);
        }
    }
}

/* A second discovery follows the first, since a new PMU's directory is there before its files are.
 */
static void look_at_machine(Sampler *sampler, usec_t now) {
    Section *section;

    if (now < sampler->next_look)
        return;
    sampler->next_look = sampler_next_multiple(sampler, LOOK_INTERVAL, now);

    store_expire(&sampler->services.store, now);

    uint64_t fingerprint = machine_files_fingerprint(&sampler->machine, sampler->config->sysfs);
    bool changed = false;

    /* Not against the last look: a discovery may have seen a CPU off that both looks saw on. */
    TAILQ_FOREACH(section, &sampler->sections, link)
        changed |= section->fingerprint != fingerprint && section->fingerprint != 0 &&
                   !section->discovery && !section->trouble;
    if (TAKE(sampler->look_twice, changed) || changed)
        TAILQ_FOREACH(section, &sampler->sections, link)
            section_rediscover_by(section, now);
}

/* All acquire before any lets go, so a counter may move between sections without a gap. */
static void switch_plans(Sampler *sampler, const Round *round) {
    bool go = true;
    Section *section;

    if (sampler->switching && sampler->ready &&
        round->now < sampler->configured_at + SWITCH_TIMEOUT)
        TAILQ_FOREACH(section, &sampler->sections, link)
            go &= section->removed || section_is_discovered(section);
    if (go)
        TAILQ_FOREACH(section, &sampler->sections, link)
            section_prepare(section, round);
    TAILQ_FOREACH(section, &sampler->sections, link)
        section_commit(section, round);
    if (go && TAKE(sampler->switching, false))
        remove_sections(sampler, false);
}

static void sample_source(Source *source, const Round *round) {
    if (source->sampling_since == 0)
        source->ops->sample(source, round);
}

/* After a late tick the next is at least half an interval away, so that no rate is from a sliver.
 */
static void tick(Sampler *sampler, Section *section, Round round) {
    usec_t interval = section->settings->interval;

    if (section->next_tick == NEVER ? !section_is_settled(section) : round.now < section->next_tick)
        return;
    section->next_tick = sampler_next_multiple(sampler, interval, round.now + interval / 2);
    sampler->ticks += section->state != SECTION_ABSENT;
    round.tick = true;
    round.now = now_usec();
    FOREACH(source, section->sources, section->n_sources)
        sample_source(*source, &round);
}

static void poll_sources(Sampler *sampler, Section *section, const Round *round) {
    FOREACH(slot, section->sources, section->n_sources) {
        Source *source = *slot;
        if (source->poll_interval == 0 || round->now < source->next_poll)
            continue;
        source->next_poll = sampler_next_multiple(sampler, source->poll_interval, round->now);
        source->ops->poll(source, round);
    }
}

static void check_settled(Sampler *sampler, usec_t now) {
    bool patient = now < sampler->configured_at + SETTLE_TIMEOUT;
    Section *section;

    if (!sampler->settling || sampler->switching)
        return;
    TAILQ_FOREACH(section, &sampler->sections, link) {
        if (section_is_settled(section))
            continue;
        if (patient)
            return;
        section_report_hang(section, now);
    }
    sampler->settling = false;
    sampler->ready = true;
    if (sampler->hooks.settled)
        sampler->hooks.settled(sampler->hooks.userdata);
}

/* A read that has already outlasted one request's patience gets none from later ones. */
static bool is_stalled(const Source *source, usec_t now) {
    return source->sampling_since != 0 && now >= source->sampling_since + REFRESH_TIMEOUT;
}

static void check_refreshed(Sampler *sampler, usec_t now) {
    const Section *section;

    if (sampler->refresh_deadline == 0)
        return;
    TAILQ_FOREACH(section, &sampler->sections, link)
        FOREACH(source, section->sources, section->n_sources)
            if ((*source)->sampling_since != 0 && !is_stalled(*source, now) &&
                now < sampler->refresh_deadline)
                return;
    sampler->refresh_deadline = 0;
    sampler->hooks.refreshed(sampler->hooks.userdata);
}

static void check_released(Sampler *sampler) {
    if (sampler->services.hardware_holds == 0 && TAKE(sampler->releasing, false))
        sampler->hooks.released(sampler->hooks.userdata);
}

static usec_t next_pass(const Sampler *sampler) {
    usec_t when = sampler->next_look;
    const Section *section;

    if (sampler->switching)
        when = MIN(when, sampler->configured_at + SWITCH_TIMEOUT);
    if (sampler->refresh_deadline != 0)
        when = MIN(when, sampler->refresh_deadline);
    TAILQ_FOREACH(section, &sampler->sections, link) {
        when = MIN(when, MIN(section->next_tick, section_next_discovery(section)));
        FOREACH(source, section->sources, section->n_sources)
            when = MIN(when, (*source)->needs_update    ? 0
                             : (*source)->poll_interval ? (*source)->next_poll
                                                        : NEVER);
    }
    return when;
}

/* One timer serves every section's deadline, so those that are due together cost one wake-up. */
static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    Sampler *sampler = userdata;
    Round round = round_new(&sampler->services);
    Section *section;

    switch_plans(sampler, &round);
    TAILQ_FOREACH(section, &sampler->sections, link)
        section_update(section, &round);
    round = round_new(&sampler->services);
    TAILQ_FOREACH(section, &sampler->sections, link)
        tick(sampler, section, round);
    look_at_machine(sampler, round.now);
    TAILQ_FOREACH(section, &sampler->sections, link) {
        section_start_discovery(section, round.now);
        poll_sources(sampler, section, &round);
    }

    check_refreshed(sampler, round.now);
    check_settled(sampler, round.now);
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
        .services = {.resources.store = &sampler->services.store, .collectors = collectors},
        .hooks = hooks,
        .publication = PUBLICATION_INIT,
        .machine = MACHINE_FILES_INIT,
        .epoch = now_usec(),
    };
    TAILQ_INIT(&sampler->sections);

    int r = workers_new(loop, &sampler->services.workers);
    if (r >= 0)
        r = timer_new(loop, on_timer, sampler, &sampler->services.timer);
    if (r >= 0)
        r = input_attach(&sampler->paused_metric, &sampler->services.store, &paused, "");
    if (r < 0)
        return r;
    input_set_value(&sampler->paused_metric, 0);
    *ret = TAKE_PTR(sampler);
    return 0;
}

void sampler_stop(Sampler *sampler) {
    remove_sections(sampler, true);
    sampler->settling = sampler->releasing = false;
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
        section->next_tick = NEVER;
        TAILQ_INSERT_TAIL(&added, section, link);
    }
    TAILQ_CONCAT(&sampler->sections, &added, link);
    return 0;
}

int sampler_configure(Sampler *sampler, Config *config) {
    usec_t now = now_usec();
    Section *section;

    int r = add_sections(sampler, config);
    if (r < 0)
        return r;

    TAILQ_FOREACH(section, &sampler->sections, link) {
        const SectionConfig *settings = config_find_section(config, section->name);

        section->removed = !settings || settings->enabled == ENABLED_NO;
        if (section->removed)
            continue;
        if (section->next_tick != NEVER && settings->interval != section->settings->interval)
            section->next_tick =
                sampler_next_multiple(sampler, settings->interval, now + settings->interval / 2);
        section_reconfigure(section, config, settings);
    }
    if (sampler->config && !streq(sampler->config->sysfs, config->sysfs))
        machine_files_done(&sampler->machine);
    config_unref(TAKE(sampler->config, config_ref(config)));

    sampler->configured_at = now;
    sampler->services.store.layout_changed = true;
    sampler->switching = sampler->settling = true;
    timer_set(sampler->services.timer, 0);
    return 0;
}

void sampler_set_paused(Sampler *sampler, bool paused) {
    Round round = round_new(&sampler->services);
    Section *section;

    sampler->services.paused = sampler->releasing = paused;
    input_set_value(&sampler->paused_metric, paused);
    TAILQ_FOREACH(section, &sampler->sections, link) {
        FOREACH(source, section->sources, section->n_sources)
            (*source)->needs_update = true;
        section_update(section, &round);
    }
    timer_set(sampler->services.timer, 0);
}

void sampler_refresh(Sampler *sampler) {
    Round round = round_new(&sampler->services);
    Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link)
        FOREACH(source, section->sources, section->n_sources)
            if (round.now - (*source)->sampled_at >= sampler->config->max_age)
                sample_source(*source, &round);

    sampler->refresh_deadline = round.now + REFRESH_TIMEOUT;
    check_refreshed(sampler, round.now);
    if (sampler->refresh_deadline != 0)
        timer_set(sampler->services.timer, 0);
}

int sampler_publish(Sampler *sampler, SnapshotInfo *ret) {
    usec_t now = now_usec(), oldest = now;
    const Section *section;

    int r = publish(&sampler->publication, &sampler->services.store, sampler->config);
    if (r < 0)
        return r;
    TAILQ_FOREACH(section, &sampler->sections, link)
        FOREACH(source, section->sources, section->n_sources)
            if (!is_stalled(*source, now))
                oldest = MIN(oldest, (*source)->sampled_at);
    *ret = (SnapshotInfo){clock_usec(CLOCK_REALTIME), oldest + sampler->config->max_age,
                          sampler->ready};
    return 0;
}

bool sampler_has_rates(const Sampler *sampler) {
    const Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link) {
        bool counts = section->state == SECTION_UP || section->state == SECTION_DEGRADED;

        FOREACH(source, section->sources, section->n_sources)
            if (counts && (*source)->metrics.ticks < ((*source)->metrics.has_latecomers ? 4 : 2) &&
                !is_stalled(*source, now_usec()))
                return false;
    }
    return sampler->ready;
}
