/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

/* Globs over paths: `*`, `?` and `[...]` stop at a slash, and `**` does not. A backslash is an
 * ordinary character, as systemd's escapes need. Pure. */

typedef struct PathMatch {
    bool itself;
    bool below; /* some path below it could match */
} PathMatch;

/* Both are without a slash at either end; the root is the empty path. */
PathMatch path_glob_match(const char *pattern, const char *path);
