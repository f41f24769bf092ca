/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"
#include "web/render/view.h"

/* Prometheus's text formats. */

typedef enum TextFormat {
    TEXT_PROMETHEUS,
    TEXT_OPENMETRICS,
    N_TEXT_FORMATS,
} TextFormat;

const char *text_content_type(TextFormat format);

/* With `sections`, only their metrics and those about pmud itself. */
void render_metrics(const View *view, TextFormat format, const Strings *sections, Buffer *out);
