/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "web/http/passwords.h"
#include "web/http/reply.h"

/* Authenticates requests. If a client CA is configured, a request needs a valid certificate. If
 * passwords or a token are configured, it also needs one of those. */

typedef struct Guard {
    bool wants_certificate, has_token;
    Digest token, bare_token; /* as written, and without its quotes */
    Passwords *passwords;
} Guard;

bool guard_needs_gnutls(const Secrets *secrets);

/* The secrets must outlive the guard. For `woken`, see passwords_new(). */
int guard_init(Guard *guard, sd_event *loop, const Secrets *secrets, void (*woken)(void));

static inline bool guard_admits_all(const Guard *guard) {
    return !guard->wants_certificate && !guard->has_token && !guard->passwords;
}

/* Sets attempt->admission. If that is ADMISSION_UNDECIDED, attempt->decided is called later. */
void guard_check(const Guard *guard, const Request *request, Attempt *attempt);
enum MHD_Result guard_refuse(const Guard *guard, const Request *request, Admission admission);
