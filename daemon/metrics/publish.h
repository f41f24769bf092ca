/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "metrics/store.h"

/* The writing side of a snapshot file; start from PUBLICATION_INIT. */
typedef struct Publication {
    int fd;              /* sealed: others can only read it */
    uint64_t generation; /* changes with the file */
    Layout layout;
    Series **series;
} Publication;

#define PUBLICATION_INIT ((Publication){.fd = -1})

/* Writes the store's values, into a new file if its layout has changed. */
int publish(Publication *publication, Store *store, const Config *config);
void publication_done(Publication *publication);
