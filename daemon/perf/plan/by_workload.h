/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/plan.h"

/* How a section's counts reach its targets: by BPF or by descriptors, and what becomes of the hits
 * that belong to no task. For worker threads. */

/* Beyond this, reading them all at each switch costs more than descriptors do. */
#define CHARGED_EVENTS_MAX 32

#define UNATTRIBUTED_NAME "pmud_event_unattributed"
#define UNATTRIBUTED_HELP \
    "Hits of a section with targets that belong to no task: they fired in an interrupt."

/* Why the cgroups or names that BPF sees here are not those that the section selects from; or NULL.
 */
Failure *find_obstacle_to_owners(const Config *config, const SectionConfig *section);

/* What stands against BPF in the section or on the machine, whatever its events are; or NULL. */
Failure *find_obstacle_to_bpf(const Discovery *discovery);

/* The same for all sections of a configuration, so that they share the programs. */
ChargeSizes choose_charge_sizes(const Config *config, const CpuSet *online);

/* Sets the discovery's attribution, and notes why it is not BPF. `obstacle` may be NULL. */
int note_attribution(Discovery *discovery, bool charges, const Failure *obstacle);

/* Restricts a tracepoint's code to the hits outside interrupts, and gives the event one for the
 * rest. */
int leave_out_interrupts(PlannedEvent *event);
/* Adds an event for each of those, in these places. */
int add_unattributed_events(Plan *plan, const char *section, const CpuMap *cpu_map);
