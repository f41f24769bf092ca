/* SPDX-License-Identifier: MIT */
#pragma once

#include "metrics/formula.h"
#include "metrics/store.h"

/* A formula at work for one label set. At the end of each interval it takes what its input series
 * have gained, and adds the outcome to series of its own. For the loop's thread. */

typedef struct Calculation Calculation;

/* Acquires its series, whose labels are these and the output's. One whose name is taken is left
 * out. The formula and the event must outlive it. */
int calculation_new(Store *store, MetricOwner *owner, const Formula *formula, const char *event,
                    const Label *labels, bool transient, Calculation **ret);

/* Makes a series a part of an input, unless it is. It must have counted nothing yet, and outlive
 * the calculation. */
int calculation_add_input(Calculation *calculation, unsigned input, Series *series);

/* Adds what is left of its inputs first. Takes NULL. */
void calculation_free(Calculation *calculation);

/* Before metric_owner_tick(). */
void calculation_end_interval(Calculation *calculation, usec_t time);

/* Hides its series if an input has failed since. */
void calculation_hide_failed(Calculation *calculation);

/* The metric that it could not have, or NULL. */
const char *calculation_taken_name(const Calculation *calculation);
/* See OUTCOME_NO_WITNESS. */
bool calculation_lacks_witness(const Calculation *calculation);
