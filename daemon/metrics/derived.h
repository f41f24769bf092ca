/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "metrics/expression.h"
#include "metrics/store.h"

/* One derived.NAME: a gauge for each label set that all of its inputs have. */

#define SECONDS_INPUT "seconds"

typedef struct Derived Derived;
typedef struct DerivedSeries DerivedSeries;

/* An event that peaks or derived values name. */
typedef struct Input Input;
struct Input {
    char *written, *name; /* the latter as metric_name() spells it */
    bool has_peak;
    Derived **users;
    size_t n_users;

    Family *family; /* NULL while no series has this name */
    Input *next_of_family;
    Label *first_labels; /* of its first series */
    Strings varying;     /* the names of the device labels in which later ones have differed */
    IndexKey key;
};

/* A section's derived values by name, so that one can refer to another. Start from {0}. */
typedef struct DerivedNames {
    Item *sorted; /* each has a name of its own, and borrows the text */
    size_t n;
    Strings events; /* sorted; these names mean events, whatever else has them */
} DerivedNames;

/* Call derived_names_done() whatever it returns. */
int derived_names_init(DerivedNames *names, const SectionConfig *section);
void derived_names_done(DerivedNames *names);

/* Like expression_add(). The inputs are events, and perhaps SECONDS_INPUT. */
int derived_parse(const DerivedNames *names, const Item *item, Expression *expression,
                  Error *error);

/* Start from {0}. */
struct Derived {
    Metric metric;
    char *name, *help, *event;
    MetricOwner *owner;
    Expression expression;
    unsigned step;
    Input **inputs;    /* for each of the expression's; NULL for the duration */
    bool sums_devices; /* since its inputs have no device in common */
    LIST_HEAD(, DerivedSeries) series;
};

/* Leaves the inputs to the caller. Call derived_done() whatever it returns. */
int derived_init(Derived *derived, const DerivedNames *names, const Item *item, MetricOwner *owner);
void derived_done(Derived *derived);

/* For a series of one of its inputs. The first may make a series, and the second release one. */
int derived_add_series(Derived *derived, Series *input);
void derived_remove_series(Derived *derived, const Series *input);

/* Releases all of its series. That is due when an input's first or varying labels change, since
 * these decide which series belong together. */
void derived_clear(Derived *derived);

/* Whether each input has series, and yet none of its own has them all. */
bool derived_inputs_never_meet(const Derived *derived);

/* Evaluates it for the last interval. */
void derived_evaluate(const Derived *derived);

/* Hides the values whose inputs have been hidden since. */
void derived_hide_failed(const Derived *derived);
