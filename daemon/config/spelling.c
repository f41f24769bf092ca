/* SPDX-License-Identifier: MIT */
#include "config/spelling.h"

#include <ctype.h>

#define DISTANCE_MAX 4

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (strchr("-_", a) && strchr("-_", b));
}

/* The Levenshtein distance, except that swapping two neighbours counts as one edit. */
static size_t edit_distance(const char *a, size_t n, const char *b, size_t m) {
    size_t rows[3][SPELLING_MAX] = {0};

    for (size_t j = 0; j <= m; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= n; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= m; j++) {
            size_t replace = above[j - 1] + (alike(a[i - 1], b[j - 1]) ? 0 : 1);

            row[j] = MIN(replace, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[n % 3][m];
}

void spelling_offer(Spelling *spelling, const char *candidate) {
    size_t n = strlen(spelling->word), m = strlen(candidate);

    if (n >= SPELLING_MAX || m >= SPELLING_MAX || MAX(n, m) - MIN(n, m) > DISTANCE_MAX)
        return;

    size_t distance = edit_distance(spelling->word, n, candidate, m);
    if (distance > MIN(MAX(n, m) / 3 + 1, DISTANCE_MAX) || distance >= MAX(n, m))
        return;
    if (spelling->nearest[0] && distance >= spelling->distance)
        return;
    spelling->distance = distance;
    memcpy(spelling->nearest, candidate, m + 1);
}

const char *spelling_hint(Spelling *spelling) {
    if (!spelling->nearest[0])
        return "";
    (void)snprintf(spelling->hint, sizeof(spelling->hint), "; did you mean '%s'?",
                   spelling->nearest);
    return spelling->hint;
}
