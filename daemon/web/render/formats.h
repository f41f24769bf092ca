/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"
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

/* With `sections`, only their metrics and those about pmud itself. */
void render_metrics(const View *view, Format format, const Strings *sections, Buffer *out);
