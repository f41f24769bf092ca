/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/source.h"

/* A running [section]: its sources and targets, its discoveries and retries, and the status of its
 * events. It lives through reloads for as long as its name is in the configuration. */

/* As /api/collectors shows it. */
typedef enum SectionState {
    SECTION_STARTING,
    SECTION_UP,
    SECTION_DEGRADED,
    SECTION_FAILED,
    SECTION_ABSENT,
} SectionState;

/* How far it has come with its next plan. The plan in force counts on in all of these. */
typedef enum SectionPhase {
    PHASE_STEADY,      /* until a discovery is due */
    PHASE_DISCOVERING, /* on a worker */
    PHASE_DISCOVERED,  /* it may wait here for the other sections of a reload */
    PHASE_PREPARED,    /* only within one pass of the sampler */
    PHASE_REMOVED,     /* it goes when the other sections have taken over */
} SectionPhase;

typedef struct Section {
    char *name;
    const Collector *collector;
    Services *services;
    Config *config; /* the latest; the sources have the one in force */
    const SectionConfig *settings;
    WorkQueue *queue;
    Source *sources[SOURCES_MAX];
    size_t n_sources;

    SectionPhase phase;
    bool tried; /* its latest configuration has been committed, or has failed */
    bool watches_cgroups;
    Discovery *discovery; /* from PHASE_DISCOVERING to PHASE_PREPARED */
    usec_t back_off;
    uint64_t fingerprint; /* of the machine, as the last discovery saw it; 0 before the first */
    /* With less room in the store, its plan or its peaks and derived values have been refused. */
    size_t room_for_plan, room_for_analysis;

    TargetSet targets;
    usec_t polled_at;
    const char *attribution; /* see Discovery */
    Analysis analysis;

    SectionState state;
    EventTable events;
    EventReport setup_report, analysis_report; /* on the event "*" */
    Strings notes;
    Series *up_metric, *age_metric;
    TAILQ_ENTRY(Section) link;
} Section;

#define SOURCES_FOREACH(source, section)                     \
    for (Source *const *slot_ = (section)->sources, *source; \
         slot_ < (section)->sources + (section)->n_sources && (source = *slot_); slot_++)

int section_new(Services *services, Config *config, const SectionConfig *settings, Section **ret);
void section_free(Section *section);
DEFINE_CLEANUP(Section, section_free)

/* With NULL settings, the configuration no longer has it. */
void section_reconfigure(Section *section, Config *config, const SectionConfig *settings);

/* The machine has changed. */
void section_rediscover(Section *section);

/* The steps of the sampler's pass, in order. Each does nothing if it has nothing to do. The fourth
 * returns whether the section has ticked, and the last starts discoveries, scans and polls. */
void section_prepare(Section *section);
void section_commit(Section *section);
void section_update(Section *section);
bool section_tick(Section *section, usec_t now);
void section_start_work(Section *section, usec_t now);

/* When one of these steps next has something to do. */
usec_t section_next_pass(const Section *section);

/* Whether all of its latest configuration has been tried, and read once. */
bool section_is_settled(const Section *section);

/* Fails the section as a whole, until the discovery or the open that it waits for is over. */
void section_report_hang(Section *section);

/* Brings up to date what is worked out only when somebody looks. */
void section_prepare_snapshot(const Section *section);

extern const char *const section_state_names[];
