/* SPDX-License-Identifier: MIT */
#include "web/http/negotiate.h"

typedef struct Span {
    const char *text;
    size_t length;
} Span;

/* One element of a header's list: NAME;q=...;version=... */
typedef struct Choice {
    Span name, version;
    int quality; /* in thousandths */
} Choice;

static bool span_is(Span span, const char *text) {
    return span.length == strlen(text) && strncasecmp(span.text, text, span.length) == 0;
}

/* Reads up to the first unquoted character of `stops`, and trims white space and quotes. */
static Span take_span(const char **cursor, const char *stops) {
    const char *start = *cursor, *end = start;

    for (bool quoted = false; *end && (quoted || !strchr(stops, *end)); end++)
        quoted ^= *end == '"';
    *cursor = end;
    while (start < end && strchr(" \t\"", *start))
        start++;
    while (end > start && strchr(" \t\"", end[-1]))
        end--;
    return (Span){start, (size_t)(end - start)};
}

static int parse_quality(Span span) {
    double quality = span.length > 0 ? strtod(span.text, NULL) : 0;

    return quality > 0 ? (int)(MIN(quality, 1) * 1000 + 0.5) : 0;
}

static bool next_choice(const char **cursor, Choice *ret) {
    if (!*cursor || !**cursor)
        return false;
    *ret = (Choice){.name = take_span(cursor, ",;"), .quality = 1000};
    while (**cursor == ';') {
        ++*cursor;
        Span key = take_span(cursor, ",;=");
        *cursor += **cursor == '=';
        Span value = take_span(cursor, ",;");
        if (span_is(key, "q"))
            ret->quality = parse_quality(value);
        else if (span_is(key, "version"))
            ret->version = value;
    }
    *cursor += **cursor == ',';
    return true;
}

static bool is_type(const Choice *choice, const char *name, const char *version) {
    return span_is(choice->name, name) &&
           (choice->version.length == 0 || span_is(choice->version, version));
}

/* The highest quality wins. In a tie a named type beats a wildcard, and then the first wins. */
TextFormat negotiate_format(const char *accept) {
    TextFormat format = TEXT_PROMETHEUS;
    int best = 1;

    for (Choice choice; next_choice(&accept, &choice);) {
        bool open_metrics = is_type(&choice, "application/openmetrics-text", "1.0.0");
        bool named = open_metrics || is_type(&choice, "text/plain", "0.0.4");
        int rank = 2 * choice.quality + named;

        if (rank > best &&
            (named || span_is(choice.name, "*/*") || span_is(choice.name, "text/*"))) {
            best = rank;
            format = open_metrics ? TEXT_OPENMETRICS : TEXT_PROMETHEUS;
        }
    }
    return format;
}

bool negotiate_gzip(const char *accept_encoding) {
    bool by_wildcard = false;

    for (Choice choice; next_choice(&accept_encoding, &choice);) {
        if (span_is(choice.name, "gzip") || span_is(choice.name, "x-gzip"))
            return choice.quality > 0;
        if (span_is(choice.name, "*"))
            by_wildcard = choice.quality > 0;
    }
    return by_wildcard;
}
