/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/scan.h"
#include "collectors/resctrl/tree.h"

/* One visit of a worker to resctrl. In this order, it moves threads, reads pmud's groups, removes
 * some, makes others, and scans. So a group's last reading is of all that it ever counted. */

typedef struct Move {
    pid_t tid;
    const char *control;
    uint64_t serial;
    uint64_t from;
    Node *node; /* not for the worker; may be NULL */
    bool made;
} Move;

/* The worker looks only at the node's place. */
typedef struct GroupTask {
    Node *node;
    uint64_t serial;
    bool remove;
    CacheReadings readings;
    int result; /* of removing or making it; 1 if that was not tried */
} GroupTask;

typedef struct Visit {
    Config *config;
    int ownership; /* claimed by the first visit that can; it stays for the next */
    unsigned features;
    Move *moves;
    GroupTask *existing, *wanted;
    size_t n_moves, n_existing, n_wanted;
    Scan scan; /* not run if it has no config */

    usec_t read_at;
    int read_error;
    Failure *failure; /* of the changes */
    bool locked_out;
} Visit;

bool visit_has_changes(const Visit *visit);
void visit_run(Visit *visit);
/* Keeps the ownership. */
void visit_done(Visit *visit);

/* For worker threads. The first is for the owner; the second does nothing if there is one. */
void remove_own_groups(const char *sysfs);
void remove_abandoned_groups(const char *sysfs);
