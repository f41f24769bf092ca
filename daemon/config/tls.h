/* SPDX-License-Identifier: MIT */
#pragma once

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>

#include "base/failure.h"
#include "base/library.h"

/* GnuTLS, which is what libmicrohttpd uses. */

#define TLS_FUNCTIONS(X)                       \
    X(gnutls_certificate_allocate_credentials) \
    X(gnutls_certificate_free_credentials)     \
    X(gnutls_certificate_set_x509_key_mem)     \
    X(gnutls_certificate_set_x509_trust_mem)   \
    X(gnutls_certificate_verify_peers)         \
    X(gnutls_hmac_fast)                        \
    X(gnutls_memcmp) X(gnutls_session_get_desc) X(gnutls_strerror)
DECLARE_LIBRARY(tls, TLS_FUNCTIONS);

/* These take PEM texts, and refuse what the web process could not serve with. */
int tls_check_identity(char *certificates, char *key, Error *error);
int tls_check_authorities(char *certificates, Error *error);
