/* SPDX-License-Identifier: MIT */
#pragma once

#include <netinet/in.h>
#include <systemd/sd-event.h>

#include "base/duration.h"

/* Secrets are compared by their keyed hashes, so that the time a comparison takes reveals neither
 * their bytes nor their length. */

typedef struct Digest {
    uint8_t bytes[32];
} Digest;

/* Picks the key and loads GnuTLS. Call it before the other functions. */
int digests_init(void);
int digest_of(const char *text, Digest *ret);
bool digests_equal(const Digest *a, const Digest *b);

/* Checks passwords against their bcrypt hashes, one at a time, on a worker thread. Guessing must
 * not hold up a scraper, so a correct password is remembered and never waits again. Other attempts
 * queue. The address with the fewest waiting goes first. Among its attempts, the one turned away
 * most often goes first, since a scraper retries and a guess does not; then the newest. */

typedef struct Passwords Passwords;

typedef enum Admission {
    ADMISSION_UNDECIDED,
    ADMISSION_GRANTED,
    ADMISSION_NO_CERTIFICATE,
    ADMISSION_NO_PASSWORD,
    ADMISSION_OVERLOADED,
} Admission;

typedef struct Attempt Attempt;
struct Attempt {
    struct in6_addr peer;
    void (*decided)(Attempt *attempt);
    Admission admission;

    /* Used only while the attempt is queued. */
    char *credentials; /* NAME:PASSWORD */
    Digest digest;
    size_t crowd; /* how many attempts from the same peer are queued */
    unsigned rebuffs;
    usec_t since;
    TAILQ_ENTRY(Attempt) link;
};

/* Keeps the htpasswd text, and changes it. Calls `woken` after each batch of `decided` calls. */
int passwords_new(sd_event *loop, char *text, void (*woken)(void), Passwords **ret);

/* After ADMISSION_UNDECIDED, the attempt must stay valid until its `decided` is called. */
Admission passwords_check(Passwords *passwords, Attempt *attempt, const char *name,
                          const char *password);
