/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/event/pmu.h"
#include "perf/event/syntax.h"
#include "perf/probe/arguments.h"
#include "perf/probe/probed_file.h"
#include "sampler/source.h"
#include "sampler/watch.h"

/* From a probe as it is written to the places where the kernel is to set it. For worker threads. */

typedef struct ProbePlace {
    char *name; /* SYMBOL or PROVIDER:NAME. The hits of all places of one name add up. */
    ProbedFile *file;
    Encoding encoding; /* the uprobe PMU's type, the offset and the semaphore; config1 is left for
                        * the file's handle */
    ProbeArgument arguments[PROBE_ARGUMENTS_MAX];
    size_t n_arguments;
    ProbeArgument result;        /* at a function's return */
    Encoding return_encoding;    /* with the retprobe bit */
    const char *return_obstacle; /* static; why a return probe is not safe here, or NULL */
    /* Only for a glob: why this one of its names cannot be probed. The name has no other place in
     * the file then, and nothing else is set but `name` and `file`. */
    Failure *failure;
} ProbePlace;

/* Start from {0}. It owns all that it points to; whoever takes a watch clears its `release`. */
typedef struct ProbePlaces {
    ProbePlace *items;
    size_t n;
    Watch *watches;
    size_t n_watches;
    /* Why the places lack some file that is in use, or NULL. To be reported as the event's failure,
     * while the places that there are go on counting. */
    Failure *shortfall;
    bool is_idle; /* the failure is only that none of the section's targets is running */
} ProbePlaces;

/* All places of a uprobe: or usdt: spec, in each version of the file that is in use, and for a PATH
 * without a slash in the root of each of the section's targets. There is at least one unless it
 * fails, and then there is none. The watches are filled in on failure too. */
Failure *probe_locate(Discovery *discovery, const ProbeSpec *spec, ProbePlaces *ret);
void probe_places_done(ProbePlaces *places);

/* Adds the probes that a spec matches, each written as the configuration takes it. */
Failure *probe_list(const ProbeSpec *spec, Strings *events);

/* The PMU of kernel probes, or that of the others. */
Failure *probe_find_pmu(PmuSet *pmus, ProbeKind kind, const Pmu **ret);
