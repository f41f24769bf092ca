/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/json.h"
#include "metrics/store.h"
#include "sampler/sampler.h"

/* The bodies of /api/collectors and /api/resources. */
int describe_sections(const Sampler *sampler, Buffer *out);
int describe_resources(const Sampler *sampler, bool with_counters, Buffer *out);

/* For `pmud status` and `pmud doctor`: the sections with a summary of each metric, and the
 * resources but the single counters. NULL when memory runs out. */
json_t *describe_status(const Sampler *sampler);

/* Writes the body of /api/pmus. Reads sysfs, which may block, so call it on a worker thread. */
int describe_pmus(const char *sysfs, Buffer *out);

/* Appends one line's worth of each of the owner's metrics, for `pmud status`; see json_append(). */
void summarize_owner(const MetricOwner *owner, json_t **metrics);
