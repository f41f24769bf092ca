/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "web/render/view.h"

/* The body of /api/counters, made a piece at a time. Start from {.view = VIEW}, with a reference
 * that it then owns, like the filters. */
typedef struct CounterStream {
    View *view;
    Strings collectors, names; /* each lets all pass if it is empty; names are globs */

    bool started, finished;
    size_t family, series; /* the next to write */
    bool in_family, has_families, has_series;
} CounterStream;

/* Appends about `wanted` bytes, or what is left. */
void counter_stream_next(CounterStream *stream, size_t wanted, Buffer *out);
void counter_stream_done(CounterStream *stream);
