/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/render/exposition.h"

/* Content negotiation. Each function takes a header's value, or NULL if it is missing. */

TextFormat negotiate_format(const char *accept);
bool negotiate_gzip(const char *accept_encoding);
