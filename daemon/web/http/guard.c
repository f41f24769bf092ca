/* SPDX-License-Identifier: MIT */
#include "web/http/guard.h"

#include <gnutls/x509.h>

#include "config/syntax.h"
#include "config/tls.h"

#define BEARER "Bearer "

/* Some clients drop the quotes around a token, and some send them. */
static int take_token(Guard *guard, const char *token) {
    AUTO_FREE char *copy = strdup(token);
    if (!copy)
        return -ENOMEM;

    const char *bare = unquote(copy);
    int r = digest_of(token, &guard->token);
    return r < 0 ? r : digest_of(bare[0] ? bare : token, &guard->bare_token);
}

bool guard_needs_gnutls(const Secrets *secrets) {
    return secrets->texts[SECRET_CERT] || secrets->texts[SECRET_TOKEN] ||
           secrets->texts[SECRET_USERS];
}

int guard_init(Guard *guard, sd_event *loop, const Secrets *secrets, void (*woken)(void)) {
    char *token = secrets->texts[SECRET_TOKEN], *users = secrets->texts[SECRET_USERS];

    *guard = (Guard){.wants_certificate = secrets->texts[SECRET_CLIENT_CA], .has_token = token};
    int r = guard_needs_gnutls(secrets) ? digests_init() : 0;
    if (r >= 0 && token)
        r = take_token(guard, token);
    if (r >= 0 && users)
        r = passwords_new(loop, users, woken, &guard->passwords);
    return r;
}

/* libmicrohttpd asks the client for a certificate but does not verify it. Verifying it at each
 * request also notices when it expires. */
static bool has_valid_certificate(const Request *request) {
    const union MHD_ConnectionInfo *info =
        mhd.MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    unsigned char purpose[] = GNUTLS_KP_TLS_WWW_CLIENT;
    unsigned flaws;

    return info &&
           tls.gnutls_certificate_verify_peers(
               info->tls_session, &(gnutls_typed_vdata_st){GNUTLS_DT_KEY_PURPOSE_OID, purpose}, 1,
               &flaws) == 0 &&
           flaws == 0;
}

static bool has_token(const Guard *guard, const Request *request) {
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    Digest digest;

    if (!guard->has_token || !header || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return false;
    header += strlen(BEARER);
    return digest_of(header + strspn(header, " "), &digest) >= 0 &&
           (digests_equal(&digest, &guard->token) || digests_equal(&digest, &guard->bare_token));
}

static struct in6_addr peer_of(const Request *request) {
    const union MHD_ConnectionInfo *info =
        mhd.MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    const void *address = info ? info->client_addr : NULL;
    struct in6_addr peer = {0};

    if (address && info->client_addr->sa_family == AF_INET6)
        peer = ((const struct sockaddr_in6 *)address)->sin6_addr;
    else if (address && info->client_addr->sa_family == AF_INET)
        peer.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    /* One IPv6 host may have a whole /64, so that counts as one peer. */
    if (peer.s6_addr32[0] != 0)
        peer.s6_addr32[2] = peer.s6_addr32[3] = 0;
    return peer;
}

static Admission check_password(const Guard *guard, const Request *request, Attempt *attempt) {
    char *password = NULL,
         *name = mhd.MHD_basic_auth_get_username_password(request->connection, &password);

    attempt->peer = peer_of(request);
    Admission admission = name && password
                              ? passwords_check(guard->passwords, attempt, name, password)
                              : ADMISSION_NO_PASSWORD;
    mhd.MHD_free(name);
    mhd.MHD_free(password);
    return admission;
}

void guard_check(const Guard *guard, const Request *request, Attempt *attempt) {
    if (guard->wants_certificate && !has_valid_certificate(request))
        attempt->admission = ADMISSION_NO_CERTIFICATE;
    else if ((!guard->has_token && !guard->passwords) || has_token(guard, request))
        attempt->admission = ADMISSION_GRANTED;
    else if (guard->passwords)
        attempt->admission = check_password(guard, request, attempt);
    else
        attempt->admission = ADMISSION_NO_PASSWORD;
}

enum MHD_Result guard_refuse(const Guard *guard, const Request *request, Admission admission) {
    Request refused = *request;

    assert(admission != ADMISSION_UNDECIDED && admission != ADMISSION_GRANTED);
    if (admission == ADMISSION_NO_CERTIFICATE)
        return reply_error(request, MHD_HTTP_FORBIDDEN, "this takes a valid client certificate");
    if (admission == ADMISSION_OVERLOADED)
        return reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
                           "too many passwords are waiting to be checked; try again");
    refused.challenge =
        guard->passwords ? "Basic realm=\"pmud\", charset=\"UTF-8\"" : "Bearer realm=\"pmud\"";
    return reply_error(&refused, MHD_HTTP_UNAUTHORIZED, "this takes a valid %s",
                       !guard->passwords  ? "bearer token"
                       : guard->has_token ? "password or bearer token"
                                          : "password");
}
