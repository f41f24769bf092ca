/* SPDX-License-Identifier: MIT */
#include "targets/glob.h"

#include <fnmatch.h>

static size_t token_length(const char *pattern) {
    if (pattern[0] == '*')
        return strspn(pattern, "*");
    if (pattern[0] != '[')
        return 1;
    const char *first = pattern + 1 + (pattern[1] == '!' || pattern[1] == '^');
    const char *closing = *first ? strchr(first + 1, ']') : NULL;
    return closing ? (size_t)(closing - pattern) + 1 : 1;
}

static bool token_matches(const char *token, size_t length, char c) {
    char set[256];

    if (length == 1)
        return token[0] == '?' ? c != '/' : token[0] == c;
    (void)snprintf(set, sizeof(set), "%.*s", (int)length, token);
    return fnmatch(set, (char[]){c, '\0'}, FNM_NOESCAPE | FNM_PATHNAME) == 0;
}

/* A fast path: most patterns start with plain directory names, which need only be compared. */
static void skip_shared_directories(const char **pattern, const char **path) {
    for (const char *a = *pattern, *b = *path;
         *a == *b && *a && *a != '*' && *a != '?' && *a != '['; a++, b++)
        if (*a == '/' && a[1] && b[1]) {
            *pattern = a + 1;
            *path = b + 1;
        }
}

/* reached[i] says that the tokens read so far match the first i characters of "PATH/". Unlike
 * backtracking, this takes time in proportion to the product of the two lengths, however many stars
 * there are. */
PathMatch path_glob_match(const char *pattern, const char *path) {
    char text[PATH_MAX + 1];
    bool reached[PATH_MAX + 2], below = false;

    skip_shared_directories(&pattern, &path);
    size_t own = strlen(path), n = own + (own > 0);

    if (own >= PATH_MAX)
        return (PathMatch){0};
    (void)stpcpy(stpcpy(text, path), "/");
    memset(reached, 0, n + 1);
    reached[0] = true;

    for (const char *token = pattern; *token;) {
        size_t length = token_length(token);
        bool crosses = token[0] == '*' && length > 1;
        bool whole_levels =
            crosses && token[length] == '/' && (token == pattern || token[-1] == '/');

        below |= reached[n];
        if (token[0] == '*') {
            bool open = reached[0];
            for (size_t i = 1; i <= n; i++) {
                open &= crosses || text[i - 1] != '/';
                reached[i] |= open && (!whole_levels || text[i - 1] == '/');
                open |= reached[i];
            }
            below |= reached[n];
        } else {
            for (size_t i = n; i > 0; i--)
                reached[i] = reached[i - 1] && token_matches(token, length, text[i - 1]);
            reached[0] = false;
        }
        token += length + whole_levels;
    }
    return (PathMatch){reached[own] && (own > 0 || !pattern[0]), below};
}
