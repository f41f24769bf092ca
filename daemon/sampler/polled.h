/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/collector.h"
#include "sampler/ledger.h"

/* The source for a family whose values are in files. These may block for good, so it has a worker
 * queue of its own. While a readout has no figure at all, it looks only every few seconds. */

extern const SourceOps polled_source;

typedef struct FileDriver {
    /* These two are optional, and as in SourceOps. */
    int (*check)(Check *check);
    int (*list)(Discovery *discovery, Strings *events);
    /* On a worker thread, both. The first is optional, and for notes. */
    int (*discovery)(Discovery *discovery);
    void (*read)(const Config *config, const SectionConfig *section, Readout *readout);
} FileDriver;
