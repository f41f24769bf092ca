/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/targets.h"

/* The machine's RMIDs, as a pool that all managed sections share: a thread can be in only one
 * monitor group, so their workloads form one tree. Once a second it scans, lets the tree decide,
 * and has a worker make the changes. Its groups go with its last member. */

typedef struct Manager Manager;

/* A section's part in it. Start from {0}. */
typedef struct Member {
    Manager *manager;
    Source *source;
    Config *config; /* of its plan in force */
    const SectionConfig *settings;
    Targets targets;
    Ballot ballot;
    bool served; /* its targets have had what there is to give */
    Round asked;
    bool being_read;
    TAILQ_ENTRY(Member) link;
} Member;

/* Also for a member whose section has changed. */
int member_join(Member *member, Source *source);
/* Does nothing unless it is one. */
void member_leave(Member *member);
/* source_sampled() follows. */
void member_ask_for_reading(Member *member, const Round *round);
