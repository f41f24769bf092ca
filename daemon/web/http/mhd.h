/* SPDX-License-Identifier: MIT */
#pragma once

#include <microhttpd.h>

#include "base/library.h"

/* libmicrohttpd is loaded on demand, since only the web process needs it. */

#define MHD_LIBRARY "libmicrohttpd.so.12"
#define MHD_FUNCTIONS(X)                                      \
    X(MHD_add_connection)                                     \
    X(MHD_add_response_header)                                \
    X(MHD_basic_auth_get_username_password)                   \
    X(MHD_create_response_from_buffer_with_free_callback_cls) \
    X(MHD_create_response_from_callback)                      \
    X(MHD_create_response_from_iovec)                         \
    X(MHD_destroy_response)                                   \
    X(MHD_free)                                               \
    X(MHD_get_connection_info)                                \
    X(MHD_get_connection_values)                              \
    X(MHD_get_daemon_info)                                    \
    X(MHD_get_timeout)                                        \
    X(MHD_lookup_connection_value)                            \
    X(MHD_queue_response)                                     \
    X(MHD_resume_connection)                                  \
    X(MHD_run)                                                \
    X(MHD_start_daemon)                                       \
    X(MHD_suspend_connection)
DECLARE_LIBRARY(mhd, MHD_FUNCTIONS);

/* Loads it. Unless `with_gnutls`, nothing in this process may use GnuTLS afterwards. Call it before
 * any thread starts, since it changes the environment. */
int mhd_start(bool with_gnutls);
