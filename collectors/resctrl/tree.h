/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/resctrl/fs.h"
#include "sampler/resource.h"

/* Which workload has an RMID, and under whose the others run. No I/O: the owner makes and removes
 * the groups that this asks for, and reports back.
 *
 * A monitor group lies within one control group, so there is a tree for each of those. Its nodes
 * are the monitored cgroups, and below these the monitored command names that run in them. */

/* The kernel looks at freed RMIDs once a second. */
#define LEAST_DRAIN (2 * SECOND)
/* How long an ENOSPC overrules the arithmetic. */
#define NO_SPACE_TIME (10 * SECOND)

typedef enum RmidState {
    RMID_UNUSED,
    RMID_ACTIVE,
    RMID_DRAINING,
    RMID_BORROWING,
    N_RMID_STATES,
} RmidState;

typedef struct NodePlace {
    const char *control;
    const char *cgroup;  /* "" if it is in no monitored one */
    const char *process; /* NULL in a cgroup's own node */
} NodePlace;

typedef struct Node Node;
struct Node {
    NodePlace place;
    Node *parent;      /* NULL at the top, and while it has no threads */
    bool has_threads;  /* its descendants' count */
    uint64_t serial;   /* of its group; 0 while it has none */
    bool in_limbo;     /* it has a lease, but the kernel has no clean RMID for it yet */
    usec_t gave_up_at; /* 0 unless it is draining */
    usec_t warm_from;  /* since when its group and those below hold all lines that it has loaded */
    Lease lease;
    ResourceUser user;

    /* The owner keeps these. */
    bool measuring; /* its group has held its threads since the last reading */
    bool has_foreign_threads;
    unsigned stray_scans; /* for so many more, its group lacks a thread or has another's */
    uint64_t tried;       /* the scan in which its group was last to be made or removed */
    CacheReadings baseline, fresh;

    TAILQ_ENTRY(Node) link;
    IndexKey key;
};

typedef struct Tree {
    Resource *pool;
    TAILQ_HEAD(, Node) nodes;
    Index index;
    size_t limit; /* the groups that there were when the kernel last had no space */
    usec_t limit_until;
} Tree;

void tree_init(Tree *tree, Resource *pool);
void tree_done(Tree *tree);

/* A scan is tree_begin(), tree_occupy() for each node that has threads, and tree_decide(). */
void tree_begin(Tree *tree);
Node *tree_find(const Tree *tree, NodePlace place);
/* The parent must have been occupied first. NULL when memory runs out. */
Node *tree_occupy(Tree *tree, NodePlace place, Node *parent);
/* `time_slice` is 0 without rotation. */
void tree_decide(Tree *tree, size_t capacity, usec_t time_slice, usec_t now);

/* Groups are to be made in the order of the pool's users, after those to be removed have gone. */
static inline bool node_needs_group(const Node *node) {
    return node->lease.granted && node->serial == 0;
}

static inline bool node_must_give_up(const Node *node) {
    return !node->lease.granted && node->serial != 0;
}

static inline Node *node_of(Lease *lease) {
    return CONTAINER_OF(lease, Node, lease);
}

void node_got_group(Node *node, uint64_t serial, usec_t now);
void node_lost_group(Node *node, usec_t now);
/* The kernel said ENOSPC. Report several in the reverse of their order. */
void tree_refuse(Tree *tree, Node *node, usec_t now);

/* In whose group the node's threads belong: its own, its lender's, or with NULL in none. */
Node *node_host(Node *node);
RmidState node_state(const Node *node);
extern const char *const rmid_state_names[];
