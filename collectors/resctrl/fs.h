/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "metrics/samples.h"
#include "sampler/events.h"

/* The resctrl file system, as far as reading it goes. Each read takes a machine-wide lock of the
 * kernel's and waits for another CPU, so what reads is for worker threads. */

/* A format for the sysfs path. */
#define RESCTRL_ROOT "%s/fs/resctrl"
#define OWN_PREFIX "pmud-"
#define ROOT_GROUP "/"

typedef enum Feature {
    OCCUPANCY,
    TOTAL_BYTES,
    LOCAL_BYTES,
    N_FEATURES
} Feature;
#define FEATURE_BIT(feature) (1U << (feature))

/* The kernel's names, which are the events' too. */
extern const char *const feature_names[N_FEATURES];
extern const Metric feature_metrics[N_FEATURES];

/* N_FEATURES if there is none of that name. */
Feature feature_named(const char *name);
unsigned section_features(const SectionConfig *section);

/* What the machine monitors; NULL on success. */
Failure *find_features(const char *sysfs, unsigned *ret);
/* Reports on each feature that the section wants. `failure` is that of all; it may be NULL. */
void report_features(EventReports *reports, const SectionConfig *section, unsigned offered,
                     EventState state, Failure *failure);

/* Fails the features in which some reading has said Unassigned. */
void report_unassigned(EventReports *reports, unsigned features);

typedef struct CacheReading {
    unsigned cache;
    unsigned present, valid; /* FEATURE_BITs: it has the file; that holds a number now */
    /* It says Unavailable instead, which on AMD is normal where the group does not run; or it says
     * Unassigned. */
    unsigned unavailable, unassigned;
    uint64_t values[N_FEATURES];
    unsigned n_added; /* in a sum over groups */
} CacheReading;

/* Start from {0}. */
typedef struct CacheReadings {
    CacheReading *items;
    size_t n;
} CacheReadings;

/* Reads a group's counters in each cache domain. A group that has just gone has none. */
int cache_readings_take(CacheReadings *readings, const char *group_path, unsigned features);
const CacheReading *cache_readings_find(const CacheReadings *readings, unsigned cache);
void cache_readings_done(CacheReadings *readings);

typedef struct ResctrlGroup {
    char *path;
    char *control;       /* its own name, or its control group's */
    const char *monitor; /* points into the path; NULL in a control group */
    uint64_t inode;
    uint64_t serial; /* not 0 if pmud has made it */
} ResctrlGroup;

/* Each control group, the root first, followed by its monitor groups. Start from {0}. */
typedef struct ResctrlGroups {
    ResctrlGroup *items;
    size_t n;
} ResctrlGroups;

int resctrl_groups_list(ResctrlGroups *groups, const char *sysfs);
void resctrl_groups_done(ResctrlGroups *groups);

/* 0 unless it is a name that pmud gives. */
uint64_t own_group_serial(const char *name);
/* Of pmud's monitor group, or with serial 0 of the control group. For the caller to free. */
char *group_path(const char *sysfs, const char *control, uint64_t serial);
