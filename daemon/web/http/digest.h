/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Secrets are compared by their keyed hashes, so that the time a comparison takes reveals neither
 * their bytes nor their length. */

typedef struct Digest {
    uint8_t bytes[32];
} Digest;

/* Picks the key and loads GnuTLS. Call it before the other functions. */
int digests_init(void);
int digest_of(const char *text, Digest *ret);
bool digests_equal(const Digest *a, const Digest *b);
