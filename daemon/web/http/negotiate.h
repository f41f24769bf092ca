/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/render/exposition.h"

/* What a client's headers ask for. Pure. Each takes NULL for a header that is missing. */

TextFormat negotiate_format(const char *accept);
bool negotiate_gzip(const char *accept_encoding);
