/* SPDX-License-Identifier: MIT */
#include "config/values.h"

static bool is_quote(char c) {
    return c == '"' || c == '\'';
}

char *unquote(char *text) {
    char *last = is_quote(text[0]) ? strchr(text + 1, text[0]) : NULL;

    if (!last || last[1])
        return text;
    *last = '\0';
    return trim(text + 1);
}

/* Only a slash that ends the first word opens a PMU's terms: uprobe:/bin/sh holds a path. */
static size_t item_length(const char *text, const char *end, bool nested) {
    bool in_terms = false, in_first_word = true;
    unsigned braces = 0;
    const char *p;

    for (p = text; p < end; p++) {
        bool separator = *p == ',' || *p == '\n';

        if (separator && !in_terms && braces == 0)
            break;
        if (!nested)
            continue;
        if (*p == '/' && (in_terms || in_first_word)) {
            in_terms = !in_terms;
            in_first_word = false;
        } else if (in_terms)
            continue;
        else if (separator || *p == ':')
            in_first_word = separator;
        else if (*p == '{')
            braces++;
        else if (*p == '}' && braces > 0)
            braces--;
    }
    return (size_t)(p - text);
}

static int add_item(const char *text, size_t length, bool quoted, Origin *origin, List *list,
                    Error *error) {
    AUTO_FREE char *copy = strndup(text, length);
    Origin first_line = *origin;

    if (!copy)
        return -ENOMEM;
    for (char *p = strchr(copy, '\n'); p; p = strchr(p, '\n')) {
        *p = ',';
        origin->line++;
    }

    const char *item = trim(copy);
    if (!quoted && strpbrk(item, "#;"))
        return refuse_at(error, first_line, "'%.100s': " COMMENT_ADVICE, item);
    return list_add(list, NULL, item, first_line);
}

int list_split(const char *text, Origin origin, bool nested, List *list, Error *error) {
    const char *end = text + strlen(text), *closing_quote = NULL;

    for (const char *p = text; p < end;) {
        if (p == closing_quote) {
            closing_quote = NULL;
            p += 1 + strspn(p + 1, " \t");
            if (*p && *p != ',' && *p != '\n')
                return refuse_at(error, origin, "a comma must follow the closing quote");
        } else if (*p == ',' || isspace((unsigned char)*p)) {
            if (*p == '\n')
                origin.line++;
            p++;
        } else if (is_quote(*p) && !closing_quote) {
            closing_quote = strchr(p + 1, *p);
            if (!closing_quote)
                return refuse_at(error, origin, "the quote %c is never closed", *p);
            p++;
        } else {
            size_t length = item_length(p, closing_quote ? closing_quote : end, nested);
            int r = add_item(p, length, closing_quote != NULL, &origin, list, error);

            if (r < 0)
                return r;
            p += length;
        }
    }
    return 0;
}
