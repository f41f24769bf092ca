/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/cpuset.h"
#include "perf/event/encoding.h"

/* PMUs as sysfs describes them. Reading may block, so this is for worker threads. */

typedef struct Pmu {
    char *name;
    char *path;
    uint32_t type;
    uint64_t identity; /* tells it from an earlier PMU of the same name */
    bool has_cpumask;  /* `cpus` then has one CPU for each piece of hardware */
    bool has_cpus;     /* `cpus` then has the CPUs that a core PMU covers */
    CpuSet cpus;
    List formats; /* each file in format/: the term's name, and its bits as text */
    Strings aliases;
} Pmu;

/* Start from {.sysfs = PATH}. PMUs are read when they are first asked for. */
typedef struct PmuSet {
    const char *sysfs;
    Strings names;
    Pmu **loaded;
} PmuSet;

/* Lists the PMUs in sysfs, into `names`. Call it before the other functions. */
int pmu_set_scan(PmuSet *set);
/* The set owns the PMU. Returns -ENOENT if there is none of that name. */
int pmu_set_get(PmuSet *set, const char *name, const Pmu **ret);
/* Whether pmu_name_matches() is true for any PMU of the set. */
bool pmu_set_has_match(const PmuSet *set, const char *pattern);
/* Whether any PMU that matches has an event that matches the glob. */
bool pmu_set_has_alias(PmuSet *set, const char *pattern, const char *glob);
void pmu_set_done(PmuSet *set);

/* The length of a PMU's name without its index: of "uncore_imc" for uncore_imc_3. */
size_t pmu_stem_length(const char *name);

/* As in perf, a pattern may be a glob, and may leave out the index and the prefix "uncore_". */
bool pmu_name_matches(const char *pattern, const char *name);

/* -ENOENT if the PMU has no such term; -EINVAL if its format file makes no sense. */
int pmu_field(const Pmu *pmu, const char *term, Field *ret);

/* Looks an alias up regardless of case. Returns the PMU's own spelling of it, or NULL. */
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
