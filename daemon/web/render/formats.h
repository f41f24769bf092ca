/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"
#include "web/render/number.h"
#include "web/render/view.h"

/* The body of /metrics. */

typedef enum Format {
    FORMAT_TEXT,
    FORMAT_OPENMETRICS,
    FORMAT_PROTOBUF,
    N_FORMATS,
} Format;

#define PROTOBUF_TYPE "application/vnd.google.protobuf"
#define PROTOBUF_MESSAGE "io.prometheus.client.MetricFamily"

const char *format_content_type(Format format);

/* That body, made a piece at a time. Start from the first four members. It owns the reference and
 * the strings. */
typedef struct MetricStream {
    View *view;
    Format format;
    Strings sections; /* only their metrics and those about pmud itself; all if it is empty */
    usec_t now;       /* ages are as of then */

    size_t family, series; /* the next to write */
    bool at_end;
    char bounds[BUCKETS_MAX][NUMBER_MAX]; /* of the open family, if that is a histogram */
} MetricStream;

/* Appends about `wanted` bytes, or what is left. In protobuf a family starts with its length, so a
 * piece has whole families. */
void metric_stream_next(MetricStream *stream, size_t wanted, Buffer *out);
void metric_stream_done(MetricStream *stream);
