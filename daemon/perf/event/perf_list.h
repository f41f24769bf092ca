/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/event/table.h"

/* Makes an event table of what `perf list -j` prints. Pure. */

#define GOOD_PERF "perf 6.12 will do; on Debian 12 that is linux-perf from bookworm-backports"

/* -EINVAL if the output cannot be trusted. The caller drops the reference. */
int table_from_perf_list(const char *output, const char *processor, json_t **ret, Error *error);
