/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"
#include "base/json.h"
#include "sampler/sampler.h"

/* The bodies of /api/collectors and /api/resources. */
int describe_sections(const Sampler *sampler, Buffer *out);
int describe_resources(const Sampler *sampler, bool with_counters, Buffer *out);

/* For `pmud status` and `pmud doctor`: the sections with a summary of each metric, and the
 * resources but the single counters. NULL when memory runs out. */
json_t *describe_status(const Sampler *sampler);
