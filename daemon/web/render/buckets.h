/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/render/number.h"
#include "web/render/view.h"

/* A histogram's classic buckets, which every format has. Pure. */

typedef struct ClassicHistogram {
    uint64_t counts[BUCKETS_MAX]; /* cumulative, so the last is the count of all observations */
    SnapshotValue sum;
} ClassicHistogram;

/* Of the family's series number `i`, native or not. False if that has no value. */
bool read_classic(const View *view, const SnapshotFamily *family, size_t i, ClassicHistogram *ret);

/* Writes each bucket's bound as the label `le` has it. */
void spell_bounds(Buckets buckets, char (*texts)[NUMBER_MAX]);
