/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Globs over paths: `*`, `?` and `[...]` stop at a slash, and `**` does not. A backslash is an
 * ordinary character, as systemd's escapes need. Does no I/O. */

typedef struct PathMatch {
    bool itself; /* the path matches */
    bool below;  /* some path below it could match */
} PathMatch;

/* Neither argument may start or end with a slash. The root is the empty path. */
PathMatch path_glob_match(const char *pattern, const char *path);
