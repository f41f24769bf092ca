/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/cpuset.h"

/* The CPUs and their places, from the sysfs tree at the given path. */

#define PMU_DIRECTORY "bus/event_source/devices"

int machine_online_cpus(const char *sysfs, CpuSet *ret);
/* Those that are online, or could be brought online. */
int machine_present_cpus(const char *sysfs, CpuSet *ret);

/* Those that are isolated or nohz_full, and should not be interrupted unasked. */
int machine_quiet_cpus(const char *sysfs, CpuSet *ret);

/* From the largest unit to the smallest. */
typedef enum Level {
    LEVEL_DRAWER,
    LEVEL_BOOK,
    LEVEL_SOCKET,
    LEVEL_DIE,
    LEVEL_NODE,
    LEVEL_L3,
    LEVEL_CLUSTER,
    LEVEL_CORE,
    N_LEVELS,
} Level;

/* The number of the unit that holds an online CPU, or a negative errno. */
int machine_unit_of(const char *sysfs, int cpu, Level level);

/* The first online CPU of the same socket or core. Unlike a unit's number, it is unique on the
 * machine. A negative errno if sysfs does not say. */
int machine_first_sibling(const char *sysfs, int cpu, Level level);

/* The text after the first "KEY :" in PROCFS/cpuinfo, for the caller to free. -ENODATA if none. */
int machine_cpuinfo(const char *procfs, const char *key, char **ret);
/* The same as a number, or -1. */
long long machine_cpuinfo_number(const char *procfs, const char *key);

/* Changes when a CPU or a PMU comes or goes. The loop's thread asks every second, so for that one
 * the files stay open. */
uint64_t machine_fingerprint(const char *sysfs);

/* Replaces MAJOR:MINOR with the name of that block device, if sysfs has one. */
void machine_name_device(const char *sysfs, char name[static NAME_MAX + 1]);
