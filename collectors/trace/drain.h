/* SPDX-License-Identifier: MIT */
#pragma once

#include "collectors/trace/meter.h"

/* A drain hands what is in a meter's rows to its series, and decides which owners keep their rows.
 * It may add targets, and frees none. Both do nothing unless the meter's rig counts. */

void meter_drain(Meter *meter);

/* Has the programs pass over the new owners that are not wanted, and arranges a drain for the rest.
 */
void meter_take_news(Meter *meter);
