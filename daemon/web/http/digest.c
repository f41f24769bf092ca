/* SPDX-License-Identifier: MIT */
#include "web/http/digest.h"

#include <string.h>
#include <sys/random.h>

#include "config/tls.h"

static uint8_t key[32];

int digests_init(void) {
    return getrandom(key, sizeof(key), 0) < 0 ? -errno : tls_load();
}

int digest_of(const char *text, Digest *ret) {
    int r =
        tls.gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, sizeof(key), text, strlen(text), ret->bytes);

    return r < 0 ? -ENOMEM : 0;
}

bool digests_equal(const Digest *a, const Digest *b) {
    return tls.gnutls_memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}
