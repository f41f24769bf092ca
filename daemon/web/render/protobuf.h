/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"
#include "web/render/view.h"

/* Appends a family as Prometheus's message MetricFamily, after its length. Ages are as of `now`. */
void put_protobuf_family(View *view, const SnapshotFamily *family, usec_t now, Buffer *out);
