/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "metrics/expression.h"
#include "metrics/store.h"

/* One derived.NAME: a gauge for each label set that all of its inputs have. */

#define SECONDS_INPUT "seconds"

typedef struct DerivedSeries DerivedSeries;

typedef struct Derived {
    const Item *item;
    Expression expression;
    DerivedSeries **series;
    size_t n_series;
    const MetricOwner *clock; /* the owner of an input, whose interval it covers */
} Derived;

/* `inputs` has a family for each of the expression's, or NULL. Until it is bound again, their
 * series must stay as they are. */
int derived_bind(Derived *derived, Family *const *inputs, Store *store, MetricOwner *owner);
/* From the inputs' last interval. */
void derived_evaluate(const Derived *derived);
void derived_done(Derived *derived);
