/* SPDX-License-Identifier: MIT */
#pragma once

#include <netinet/in.h>
#include <sys/queue.h>
#include <systemd/sd-event.h>

#include "base/duration.h"
#include "web/http/digest.h"

/* Checks passwords against their bcrypt hashes, one at a time, on a worker. Guessing cannot hold
 * up a scraper: a password that was right is remembered, and never waits again. Until then, the
 * address with the fewest attempts waiting goes first; of its attempts, the one that has been
 * turned away most often, since a scraper comes again and a guess does not; and then the newest. */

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

    /* While it waits. */
    char *credentials; /* NAME:PASSWORD */
    Digest digest;
    size_t crowd; /* the attempts of its peer */
    unsigned rebuffs;
    usec_t since;
    TAILQ_ENTRY(Attempt) link;
};

/* Keeps the htpasswd text, and changes it. `woken` follows each row of calls to `decided`. */
int passwords_new(sd_event *loop, char *text, void (*woken)(void *userdata), void *userdata,
                  Passwords **ret);

/* If it is undecided, the attempt must stay until `decided` is called. */
Admission passwords_check(Passwords *passwords, Attempt *attempt, const char *name,
                          const char *password);
