/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/cpuset.h"
#include "metrics/labels.h"
#include "sampler/machine.h"

/* Labels that tell each core, or each socket, from every other. The kernel's numbers alone may not:
 * a core's can start again in each die or cluster, and a socket's in each book. For workers. */

typedef struct Topology {
    const char *sysfs;
    Level unit;      /* LEVEL_SOCKET or LEVEL_CORE */
    unsigned levels; /* a bit for each level that gets a label */
    bool by_sibling; /* no level helps, so the unit is numbered by its first CPU */
} Topology;

/* Chooses the fewest labels that will do for these CPUs. */
int topology_find(const char *sysfs, const CpuSet *cpus, Level unit, Topology *ret);
int topology_add_labels(const Topology *topology, int cpu, LabelBuilder *labels);
