/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/losses.h"
#include "collectors/trace/rig.h"
#include "collectors/trace/rows.h"
#include "perf/charging/charger.h"

/* One metric of a running section: its series, and the rig that feeds them. It lives through
 * reloads for as long as its name and labels are the same. */

typedef struct Meter {
    Source *source;
    Recipe *recipe;
    Charger *names; /* of its owners; NULL if it counts for the machine */
    Tallies tallies;
    Losses losses;
    EventReport report, trouble; /* the latter for series that cannot be had */

    Rig *rig;
    Rig *successor;   /* for a recipe that needs another tracer; the rig counts until it is ready */
    Failure *failure; /* of the last rig; there is no other until the next recipe */
    Rows *rows;       /* NULL until the rig counts */
    sd_event_source *news, *timer;
    usec_t due; /* of the next drain */
    int error;  /* why the last one could not have some series */

    uint64_t selection; /* a digest of the globs by which owners have been ignored */
    bool has_refused;   /* some owner lacks the sheet of a target that it belongs to */
    bool may_have_room; /* targets have come or gone since */
    usec_t reconsidered_at;
} Meter;

/* Takes a reference of its own. It counts nothing before meter_use(). */
int meter_new(Source *source, Recipe *recipe, Meter **ret);
/* Takes NULL. */
void meter_free(Meter *meter);

/* Whether the recipe is for the same series. */
bool meter_fits(const Meter *meter, const Recipe *recipe);
/* At each commit. `names` must last until the next. What has failed is tried again. */
void meter_use(Meter *meter, Recipe *recipe, Charger *names);

/* Follows its rig, and reports on its event. Returns whether all has been tried. */
bool meter_update(Meter *meter, Budget *budget);

/* Gives the errors for which a target is refused. */
int meter_add_target(Meter *meter, Target *target);
void meter_remove_target(Meter *meter, const Target *target);
