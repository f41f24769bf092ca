/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Parses the binary table in a GPU's gpu_metrics file. Does no I/O. */

#define XGMI_LINKS 8
/* What the driver leaves in a field that the firmware has not filled. */
#define UNFILLED UINT64_MAX

typedef enum GpuField {
    FIELD_ENERGY, /* in 2^-16 J */
    FIELD_TICKS,  /* of the firmware's sampling loop */
    /* The ticks in which it throttled, by cause. */
    FIELD_PROCHOT,
    FIELD_POWER,
    FIELD_SOCKET_HEAT,
    FIELD_REGULATOR_HEAT,
    FIELD_MEMORY_HEAT,
    /* The sum of each tick's percentage. */
    FIELD_GFX_ACTIVITY,
    FIELD_MEMORY_ACTIVITY,
    /* Of PCIe. */
    FIELD_RECOVERIES,
    FIELD_REPLAYS,
    FIELD_ROLLOVERS,
    FIELD_NAKS_SENT,
    FIELD_NAKS_RECEIVED,
    N_GPU_FIELDS,
} GpuField;

/* A value that the table lacks is UNFILLED. */
typedef struct GpuTable {
    unsigned format, content;          /* the revision */
    uint64_t kilobytes[2][XGMI_LINKS]; /* read, then written */
    uint64_t fields[N_GPU_FIELDS];
    uint64_t age; /* a count of 64 bits that falls only when the firmware starts again */
} GpuTable;

/* -EOPNOTSUPP if the revision has no counts or is unknown; -EBADMSG if the data are not what their
 * header says. */
int gpu_table_parse(const uint8_t *data, size_t size, GpuTable *ret);
