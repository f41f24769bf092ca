/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/publish.h"
#include "sampler/machine.h"
#include "sampler/section.h"

/* Runs the sections of a configuration on their timers, and makes snapshots of their totals. */

typedef struct Sampler Sampler;

typedef struct SamplerHooks {
    /* Every section of the latest configuration has been tried, and sampled once. */
    void (*settled)(void *userdata);
    /* What sampler_refresh() asked for is in, or has taken too long. */
    void (*refreshed)(void *userdata);
    /* After sampler_set_paused(): all hardware has been given back. */
    void (*released)(void *userdata);
    void *userdata;
} SamplerHooks;

/* How far the latest configuration has come. */
typedef enum SamplerPhase {
    SAMPLER_RUNNING,
    SAMPLER_SWITCHING, /* discoveries are being gathered, to be committed together */
    SAMPLER_SETTLING,  /* counters are being opened */
} SamplerPhase;

struct Sampler {
    Services services;
    SamplerHooks hooks;
    Config *config;
    TAILQ_HEAD(, Section) sections;
    Publication publication;
    uint64_t ticks;

    SamplerPhase phase;
    usec_t configured_at;
    bool ready;              /* it has settled once */
    bool owes_released_hook; /* see sampler_set_paused() */
    Series *paused_metric;
    usec_t refresh_deadline; /* 0 unless one is under way */

    MachineFiles machine;
    usec_t next_machine_check;
    bool machine_changed_last_time;
};

int sampler_new(sd_event *loop, const Collector *const *collectors, SamplerHooks hooks,
                Sampler **ret);

/* Frees nothing but the sections while a worker is still busy: exit instead of waiting for it. */
void sampler_free(Sampler *sampler);
DEFINE_CLEANUP(Sampler, sampler_free)

/* Starts to move to the configuration. On failure nothing has changed. */
int sampler_configure(Sampler *sampler, Config *config);

/* Lets go of all sections. Workers then close their descriptors. */
void sampler_stop(Sampler *sampler);
bool sampler_is_closing(const Sampler *sampler);

/* Each call with true is followed by the `released` hook, unless a call with false comes first. */
void sampler_set_paused(Sampler *sampler, bool paused);

/* Reads the sections whose sample is older than max_age, then calls the `refreshed` hook. */
void sampler_refresh(Sampler *sampler);

/* Brings sampler->publication up to date. */
int sampler_publish(Sampler *sampler, SnapshotInfo *ret);

/* Whether every section that counts has been through a timer interval; through up to two more while
 * some of its series wait for their first. */
bool sampler_has_rates(const Sampler *sampler);
