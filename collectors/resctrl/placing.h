/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/visit.h"

/* Between the tree and the visits: where each thread of the latest scan is, and so what a visit has
 * to change. Each change is tried once for each scan. No I/O. */

typedef struct PlacedThread {
    pid_t tid;
    const char *control;
    Node *node;      /* NULL if it is in no target any more */
    uint64_t serial; /* of the group that it is in, or was last sent to; 0 for none */
} PlacedThread;

typedef struct Placing Placing;
struct Placing {
    /* Whether some section has a target of this name. Set it, and initialize the tree. */
    bool (*is_target)(Placing *placing, const char *name, bool process);
    Tree tree;
    ResctrlGroups groups;
    PlacedThread *threads;
    size_t n_threads;
    uint64_t scans, serials;
    bool astray; /* a move of this scan has not been made */
    bool failed; /* memory ran out in this scan */
};

/* Occupies the tree's nodes anew. It takes the scan's groups. */
int placing_take_scan(Placing *placing, Scan *scan, usec_t now);
bool placing_has_changes(const Placing *placing);
/* Neither the tree nor the placing may change until the visit is over. */
int placing_prepare(Placing *placing, Visit *visit);
/* Gives each node that has a group its fresh readings. */
void placing_take_readings(Visit *visit);
void placing_take_results(Placing *placing, const Visit *visit);
/* Notes the nodes whose counts the visit's failed moves spoil, until these are tried again. */
void placing_mark_strays(const Visit *visit);
void placing_done(Placing *placing);
