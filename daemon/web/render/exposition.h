/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/render/formats.h"

/* Appends the stream's next series of a family, in one of Prometheus's two text formats: at least
 * one, and more until the buffer has `enough` bytes. The first comes with the family's comments. */
void continue_text_family(MetricStream *stream, const SnapshotFamily *family, size_t enough,
                          Buffer *out);
