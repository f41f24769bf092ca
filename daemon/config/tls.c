/* SPDX-License-Identifier: MIT */
#include "config/tls.h"

#define LIBRARY "libgnutls.so.30"

DEFINE_LIBRARY(tls, LIBRARY, TLS_FUNCTIONS);

static gnutls_datum_t datum_of(char *text) {
    return (gnutls_datum_t){(unsigned char *)text, text ? (unsigned)strlen(text) : 0};
}

/* Has GnuTLS load the certificates: as the server's own if there is a key, else as trusted CAs. */
static int try_certificates(char *certificates, char *key, Error *error) {
    gnutls_datum_t certificate_data = datum_of(certificates), key_data = datum_of(key);
    gnutls_certificate_credentials_t credentials;

    if (tls_load() < 0)
        return refuse(error, LIBRARY " cannot be loaded");
    if (tls.gnutls_certificate_allocate_credentials(&credentials) < 0)
        return -ENOMEM;

    int r = key ? tls.gnutls_certificate_set_x509_key_mem(credentials, &certificate_data, &key_data,
                                                          GNUTLS_X509_FMT_PEM)
                : tls.gnutls_certificate_set_x509_trust_mem(credentials, &certificate_data,
                                                            GNUTLS_X509_FMT_PEM);
    tls.gnutls_certificate_free_credentials(credentials);
    if (r < 0)
        return refuse(error, "%s", tls.gnutls_strerror(r));
    return key || r > 0 ? 0 : refuse(error, "it holds no certificate in PEM format");
}

int tls_check_identity(char *certificates, char *key, Error *error) {
    if (!strstr(key, "PRIVATE KEY-----"))
        return refuse(error, "it holds no private key in PEM format");
    if (strstr(key, "BEGIN ENCRYPTED") || strstr(key, "4,ENCRYPTED"))
        return refuse(error, "the key has a passphrase, which a daemon cannot ask for");
    return try_certificates(certificates, key, error);
}

int tls_check_authorities(char *certificates, Error *error) {
    return try_certificates(certificates, NULL, error);
}
