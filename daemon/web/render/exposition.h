/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/render/formats.h"

/* Appends a family in one of Prometheus's two text formats. Ages are as of `now`. */
void put_text_family(const View *view, const SnapshotFamily *family, Format format, usec_t now,
                     Buffer *out);
