/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/render/formats.h"

/* Content negotiation. Each function takes a header's value, or NULL if it is missing. */

Format negotiate_format(const char *accept);
bool negotiate_gzip(const char *accept_encoding);
