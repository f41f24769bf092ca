/* SPDX-License-Identifier: MIT */
#include "web/http/negotiate.h"

typedef struct Span {
    const char *text;
    size_t length;
} Span;

/* One element of a header's list: NAME;q=...;version=... */
typedef struct Choice {
    Span name, version, proto, encoding;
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
        else if (span_is(key, "proto"))
            ret->proto = value;
        else if (span_is(key, "encoding"))
            ret->encoding = value;
    }
    *cursor += **cursor == ',';
    return true;
}

static bool is_type(const Choice *choice, const char *name, const char *version) {
    return span_is(choice->name, name) &&
           (choice->version.length == 0 || span_is(choice->version, version));
}

/* N_FORMATS if it names none. Protobuf's type alone could mean any message, in any framing. */
static Format format_named(const Choice *choice) {
    if (span_is(choice->name, PROTOBUF_TYPE) && span_is(choice->proto, PROTOBUF_MESSAGE) &&
        span_is(choice->encoding, "delimited"))
        return FORMAT_PROTOBUF;
    if (is_type(choice, "application/openmetrics-text", "1.0.0"))
        return FORMAT_OPENMETRICS;
    return is_type(choice, "text/plain", "0.0.4") ? FORMAT_TEXT : N_FORMATS;
}

/* The highest quality wins. In a tie a named type beats a wildcard, and then the first wins. */
Format negotiate_format(const char *accept) {
    Format format = FORMAT_TEXT;
    int best = 1;

    for (Choice choice; next_choice(&accept, &choice);) {
        Format offered = format_named(&choice);
        bool named = offered != N_FORMATS;
        int rank = 2 * choice.quality + named;

        if (rank > best &&
            (named || span_is(choice.name, "*/*") || span_is(choice.name, "text/*"))) {
            best = rank;
            format = named ? offered : FORMAT_TEXT;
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
