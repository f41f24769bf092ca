/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"
#include "web/http/passwords.h"
#include "web/http/reply.h"

/* Who may ask. A client certificate is needed if there is an authority for them; and beside it a
 * password or the token, if there is either. */

typedef struct Guard {
    bool wants_certificate, has_token;
    Digest token;
    Passwords *passwords;
} Guard;

/* The secrets must stay. For `woken`, see passwords_new(). */
int guard_init(Guard *guard, sd_event *loop, const Secrets *secrets, void (*woken)(void *userdata),
               void *userdata);

static inline bool guard_admits_all(const Guard *guard) {
    return !guard->wants_certificate && !guard->has_token && !guard->passwords;
}

/* Sets the attempt's admission; or if that stays undecided, has its `decided` called later. */
void guard_check(const Guard *guard, const Request *request, Attempt *attempt);
enum MHD_Result guard_refuse(const Guard *guard, const Request *request, Admission admission);
