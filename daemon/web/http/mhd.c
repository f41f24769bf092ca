/* SPDX-License-Identifier: MIT */
#include "web/http/mhd.h"

#include <gnutls/gnutls.h>

DEFINE_LIBRARY(mhd, MHD_LIBRARY, MHD_FUNCTIONS);

/* libmicrohttpd calls these as it is loaded and unloaded, with TLS or without, and starting GnuTLS
 * takes almost 1 MB. The calls have been needless since GnuTLS 3.3, which starts itself unless the
 * environment says otherwise. The program exports these two, so that the calls end here. */
int gnutls_global_init(void) {
    return GNUTLS_E_SUCCESS;
}

void gnutls_global_deinit(void) {
}

int mhd_start(bool with_gnutls) {
    if (setenv("GNUTLS_NO_IMPLICIT_INIT", with_gnutls ? "0" : "1", true) < 0)
        return -errno;
    return mhd_load();
}
