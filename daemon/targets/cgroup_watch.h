/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

/* Tells when a cgroup is made or removed in a directory that some scan has listed. All sections
 * share one inotify instance, since a user may have only 128. */

/* For the loop's thread. The instance is open while somebody holds it, and sets the timer at each
 * change. If it cannot be had, no scan has watches. Start from `*holds` being false. */
void cgroup_watch_hold(bool *holds, bool wanted, sd_event_source *timer);

/* The watches of one scan. Start from {0}. Any thread may have them. */
typedef struct CgroupWatches {
    int *items;
    size_t n;
    bool complete;    /* nothing that it has listed can change unnoticed */
    uint64_t changes; /* how many there had been when it began */
} CgroupWatches;

void cgroup_watches_begin(CgroupWatches *watches);
/* Call it before listing the directory. Does nothing unless they have begun. */
void cgroup_watches_add(CgroupWatches *watches, const char *path);
bool cgroup_watches_have_fired(const CgroupWatches *watches);
void cgroup_watches_done(CgroupWatches *watches);
