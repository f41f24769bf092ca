/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/file_source.h"

/* What GPUs tell through files: which there are, and the counts in gpu_metrics. */

/* A GPU in sysfs. Its two functions are for worker threads. */
typedef struct Card {
    unsigned number; /* the N of cardN, and of its PMUs; it may differ after a reboot */
    char pci[32];
    char directory[4096]; /* of its PCI device */
    long long n_free;     /* of its counters, those that no program holds; negative if unknown */
} Card;

int card_find(const char *sysfs, unsigned number, Card *ret);
void card_read_free_counters(Card *card);

extern const FileDriver amdgpu_files;

/* Whether it is one of the events that come from gpu_metrics. */
bool amdgpu_is_file_event(const char *name);
bool amdgpu_matches_file_event(const char *pattern);
