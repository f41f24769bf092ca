/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/cpuset.h"
#include "base/text.h"
#include "perf/event/encoding.h"

/* PMUs as sysfs describes them. Reading may block, so this is for worker threads. */

typedef struct Format {
    char *name;
    char *text;
} Format;

typedef struct Pmu {
    char *name;
    char *path;
    uint32_t type;
    uint64_t identity; /* differs from that of an earlier PMU of the same name */
    bool has_cpumask;  /* `cpus` then has one CPU for each piece of hardware */
    bool has_cpus;     /* `cpus` then are those that a core PMU covers */
    CpuSet cpus;
    Format *formats;
    size_t n_formats;
    Strings aliases;
} Pmu;

/* Start from {.sysfs = PATH}. PMUs are read when they are first asked for. */
typedef struct PmuSet {
    const char *sysfs;
    Strings names;
    Pmu **loaded;
} PmuSet;

/* Fills in the names. */
int pmu_set_scan(PmuSet *set);
/* The set keeps the PMU. -ENOENT if there is none of that name. */
int pmu_set_get(PmuSet *set, const char *name, const Pmu **ret);
/* See pmu_name_matches(). */
bool pmu_set_has_match(const PmuSet *set, const char *pattern);
void pmu_set_done(PmuSet *set);

/* The length of a PMU's name without its index: of "uncore_imc" for uncore_imc_3. */
size_t pmu_stem_length(const char *name);

/* As in perf, a pattern may be a glob, and may leave out the index and the prefix "uncore_". */
bool pmu_name_matches(const char *pattern, const char *name);

/* -ENOENT if the PMU has no such term; -EINVAL if its format file makes no sense. */
int pmu_field(const Pmu *pmu, const char *term, Field *ret);

/* The PMU's own spelling of an alias, whose case does not matter; NULL if it has none such. */
const char *pmu_find_alias(const Pmu *pmu, const char *name);

typedef struct Alias {
    char *terms;
    char *unit; /* NULL if there is none */
    double scale;
    bool per_package;
    bool snapshot;
} Alias;

/* Call alias_done() whatever it returns. */
int pmu_read_alias(const Pmu *pmu, const char *name, Alias *alias);
void alias_done(Alias *alias);
