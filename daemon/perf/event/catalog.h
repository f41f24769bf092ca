/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* The body of /api/pmus. Reads sysfs, so it is for a worker thread. */
int describe_pmus(const char *sysfs, Buffer *out);
