/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Secrets are compared by a keyed hash, so that the time tells neither their bytes nor their
 * length. */

typedef struct Digest {
    uint8_t bytes[32];
} Digest;

/* Before any other. Loads GnuTLS. */
int digests_init(void);
int digest_of(const char *text, Digest *ret);
bool digests_equal(const Digest *a, const Digest *b);
