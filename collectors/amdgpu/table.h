/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Parses the binary table in a GPU's gpu_metrics file. Does no I/O. */

#define XGMI_LINKS 8
/* What the driver leaves in a field that the firmware has not filled. */
#define UNFILLED UINT64_MAX

typedef struct GpuTable {
    unsigned format, content;          /* the revision */
    uint64_t kilobytes[2][XGMI_LINKS]; /* read, then written */
} GpuTable;

/* -EOPNOTSUPP if the revision has no link counts or is unknown; -EBADMSG if the data are not what
 * their header says. */
int gpu_table_parse(const uint8_t *data, size_t size, GpuTable *ret);
