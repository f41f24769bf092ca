/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"
#include "web/render/number.h"
#include "web/render/view.h"

typedef enum StreamState {
    STREAM_AT_START,
    STREAM_BETWEEN_FAMILIES,
    STREAM_IN_FAMILY,
    STREAM_AT_END,
} StreamState;

/* The body of /api/counters, made a piece at a time. Start from {.view = VIEW}, with a reference
 * that it then owns, like the filters. */
typedef struct CounterStream {
    View *view;
    Strings collectors, names; /* each lets all pass if it is empty; names are globs */

    StreamState state;
    size_t family, series; /* the next to write */
    bool has_families, has_series;
    char bounds[BUCKETS_MAX][NUMBER_MAX]; /* of the open family, if that is a histogram */
} CounterStream;

/* Appends about `wanted` bytes, or what is left. */
void counter_stream_next(CounterStream *stream, size_t wanted, Buffer *out);
void counter_stream_done(CounterStream *stream);
