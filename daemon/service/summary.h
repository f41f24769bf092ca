/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/json.h"
#include "metrics/store.h"

/* Appends one line's worth of each of the owner's metrics, for `pmud status`; see json_append(). */
void summarize_owner(const MetricOwner *owner, json_t **metrics);
