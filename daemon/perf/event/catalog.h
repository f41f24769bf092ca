/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* Writes the body of /api/pmus. Reads sysfs, which may block, so call it on a worker thread. */
int describe_pmus(const char *sysfs, Buffer *out);
