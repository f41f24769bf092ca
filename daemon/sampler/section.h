/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/analysis.h"
#include "sampler/collector.h"
#include "sampler/events.h"

/* A running [section]: its sources, their discoveries and retries, and the state of its events. It
 * lives through reloads for as long as its name is in the configuration. */

typedef enum SectionState {
    SECTION_STARTING,
    SECTION_UP,
    SECTION_DEGRADED,
    SECTION_FAILED,
    SECTION_ABSENT,
} SectionState;

typedef struct DiscoveryJob DiscoveryJob;

struct Section {
    char *name;
    const Collector *collector;
    Services *services;
    Config *config;
    const SectionConfig *settings;
    WorkQueue *queue;

    Source *sources[PARTS_MAX];
    size_t n_sources;
    EventTable events;
    EventStatus *trouble; /* the event "*", while the section as a whole cannot be set up */
    Analysis analysis;
    Strings notes;
    SectionState state;

    DiscoveryJob *discovery; /* under way, or waiting to be prepared */
    usec_t discovery_due;
    usec_t back_off;
    uint64_t fingerprint; /* of the machine, as its plan's discovery saw it; 0 before the first */
    bool outdated;        /* its plan is not of its configuration yet */
    bool prepared[PARTS_MAX];

    Input up_metric, age_metric;

    /* The sampler keeps these. */
    usec_t next_tick;
    bool removed;
    TAILQ_ENTRY(Section) link;
};

int section_new(Services *services, Config *config, const SectionConfig *settings, Section **ret);
void section_free(Section *section);
DEFINE_CLEANUP(Section, section_free)

void section_reconfigure(Section *section, Config *config, const SectionConfig *settings);

/* The steps of the sampler's pass, in order. Each does nothing if it has nothing to do. */
void section_prepare(Section *section, const Round *round);
void section_commit(Section *section, const Round *round);
void section_update(Section *section, const Round *round);
void section_start_discovery(Section *section, usec_t now);

/* When section_start_discovery() next has something to do. */
usec_t section_next_discovery(const Section *section);

/* Whether the discovery for its current configuration is over. */
bool section_is_discovered(const Section *section);
bool section_is_settled(const Section *section);

const char *section_state_name(SectionState state);

/* Fails the section as a whole, until the discovery or the open that it waits for is over. */
void section_report_hang(Section *section, usec_t now);

/* Asks for a new discovery, no later than `when`. */
void section_rediscover_by(Section *section, usec_t when);

/* For sources. */
void source_wants_update(Source *source);
void source_sampled(Source *source, const Round *round);
