/* SPDX-License-Identifier: MIT */
#include "perf/probe/rust_names.h"

/* References to earlier parts of a symbol could otherwise go round in circles. */
#define DEPTH_MAX 64
#define STEPS_MAX 2048

#define HASH_LENGTH 17

typedef struct Reader {
    const char *start, *next;
    Buffer *out; /* NULL in parts that are only skipped */
    unsigned depth, steps;
} Reader;

static bool take(Reader *reader, char c) {
    bool is_there = *reader->next == c;

    reader->next += is_there;
    return is_there;
}

static bool put(const Reader *reader, const char *text) {
    if (reader->out)
        buffer_puts(reader->out, text);
    return true;
}

static bool take_length(Reader *reader, size_t *ret) {
    *ret = 0;
    if (take(reader, '0'))
        return true;
    while (isdigit((unsigned char)*reader->next) && *ret < UINT16_MAX)
        *ret = *ret * 10 + (size_t)(*reader->next++ - '0');
    return *ret > 0 && strnlen(reader->next, *ret) == *ret;
}

/* The old mangling is that of C++, with escapes and a hash. */

static size_t put_escape(const char *text, Buffer *out) {
    static const char *const escapes[][2] = {{"$LT$", "<"}, {"$GT$", ">"}, {"$LP$", "("},
                                             {"$RP$", ")"}, {"$RF$", "&"}, {"$BP$", "*"},
                                             {"$SP$", "@"}, {"$C$", ","},  {"..", "::"}};
    char *end = NULL;

    FOREACH(escape, escapes, ELEMENTSOF(escapes))
        if (startswith(text, (*escape)[0])) {
            buffer_puts(out, (*escape)[1]);
            return strlen((*escape)[0]);
        }

    unsigned long code = startswith(text, "$u") ? strtoul(text + 2, &end, 16) : 0;
    bool is_code = code >= ' ' && code <= '~' && *end == '$';
    buffer_putc(out, (char)(is_code ? (char)code : *text));
    return is_code ? (size_t)(end + 1 - text) : 1;
}

static bool read_legacy(Reader *reader) {
    size_t length;

    for (bool is_first = true; take_length(reader, &length); is_first = false) {
        const char *p = reader->next, *end = p + length;

        if (length == HASH_LENGTH && *p == 'h' && streq(end, "E") &&
            strspn(p + 1, "0123456789abcdef") == HASH_LENGTH - 1)
            return !is_first;
        (void)put(reader, is_first ? "" : "::");
        for (p += startswith(p, "_$") != NULL; p < end;)
            p += put_escape(p, reader->out);
        reader->next = end;
    }
    return false;
}

/* The rest is for the mangling v0. */

static bool take_base62(Reader *reader, size_t *ret) {
    static const char digits[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    size_t length = strspn(reader->next, digits), value = 0;

    for (size_t i = 0; i < length; i++)
        value = value * 62 + (size_t)(strchr(digits, *reader->next++) - digits);
    *ret = value + (length > 0);
    return take(reader, '_');
}

static bool skip_optional_number(Reader *reader, char tag) {
    return !take(reader, tag) || take_base62(reader, &(size_t){0});
}

static bool read_identifier(Reader *reader) {
    size_t length;

    if (!skip_optional_number(reader, 's'))
        return false;
    (void)take(reader, 'u');
    if (!take_length(reader, &length))
        return false;
    if (take(reader, '_') && strnlen(reader->next, length) < length)
        return false;
    if (reader->out)
        buffer_add(reader->out, reader->next, length);
    reader->next += length;
    return true;
}

static bool skip(Reader *reader, bool (*read)(Reader *reader)) {
    Buffer *out = TAKE_PTR(reader->out);
    bool is_read = read(reader);

    reader->out = out;
    return is_read;
}

static bool read_type(Reader *reader);

static bool read_reference(Reader *reader) {
    size_t position;

    if (!take_base62(reader, &position) || position >= (size_t)(reader->next - reader->start))
        return false;
    if (!reader->out)
        return true;

    const char *next = reader->next;
    reader->next = reader->start + position;
    bool is_read = read_type(reader);
    reader->next = next;
    return is_read;
}

static bool read_constant(Reader *reader) {
    if (take(reader, 'p'))
        return true;
    if (!take(reader, 'B') && !islower((unsigned char)*reader->next))
        return false;
    return take_base62(reader, &(size_t){0});
}

/* Types, lifetimes and constants, up to an E. */
static bool read_list(Reader *reader) {
    while (!take(reader, 'E'))
        if (!(take(reader, 'L')   ? take_base62(reader, &(size_t){0})
              : take(reader, 'K') ? read_constant(reader)
                                  : read_type(reader)))
            return false;
    return true;
}

static bool read_function_type(Reader *reader) {
    if (!skip_optional_number(reader, 'G'))
        return false;
    (void)take(reader, 'U');
    if (take(reader, 'K') && !take(reader, 'C') && !read_identifier(reader))
        return false;
    return read_list(reader) && read_type(reader);
}

static bool read_trait_object(Reader *reader) {
    if (!skip_optional_number(reader, 'G'))
        return false;
    while (!take(reader, 'E'))
        if ((take(reader, 'p') && !read_identifier(reader)) || !read_type(reader))
            return false;
    return skip_optional_number(reader, 'L');
}

static bool read_nested(Reader *reader) {
    char space = *reader->next;

    if (!isalpha((unsigned char)space) || !take(reader, space) || !read_type(reader))
        return false;
    if (islower((unsigned char)space))
        return put(reader, "::") && read_identifier(reader);
    return put(reader, space == 'C' ? "::{{closure}}" : "::{{shim}}") &&
           skip(reader, read_identifier);
}

static bool read_implementation(Reader *reader, char tag) {
    if (tag != 'Y' && !(skip_optional_number(reader, 's') && skip(reader, read_type)))
        return false;
    return put(reader, "<") && read_type(reader) &&
           (tag == 'M' || (put(reader, " as ") && read_type(reader))) && put(reader, ">");
}

static bool read_tagged(Reader *reader, char tag) {
    static const char *const basic[] = {"i8",   "bool",  "char",  "f64", "str", "f32", NULL,
                                        "u8",   "isize", "usize", NULL,  "i32", "u32", "i128",
                                        "u128", "_",     NULL,    NULL,  "i16", "u16", "()",
                                        "...",  NULL,    "i64",   "u64", "!"};

    switch (tag) {
    case 'C':
        return read_identifier(reader);
    case 'N':
        return read_nested(reader);
    case 'M':
    case 'X':
    case 'Y':
        return read_implementation(reader, tag);
    case 'I':
        return read_type(reader) && skip(reader, read_list);
    case 'B':
        return read_reference(reader);
    case 'R':
    case 'Q':
        return put(reader, tag == 'R' ? "&" : "&mut ") && skip_optional_number(reader, 'L') &&
               read_type(reader);
    case 'P':
    case 'O':
        return put(reader, tag == 'P' ? "*const " : "*mut ") && read_type(reader);
    case 'A':
        return put(reader, "[") && read_type(reader) && read_constant(reader) &&
               put(reader, "; _]");
    case 'S':
        return put(reader, "[") && read_type(reader) && put(reader, "]");
    case 'T':
        return put(reader, "(..)") && skip(reader, read_list);
    case 'F':
        return put(reader, "fn") && skip(reader, read_function_type);
    case 'D':
        return put(reader, "dyn") && skip(reader, read_trait_object);
    default:
        return tag >= 'a' && tag <= 'z' && basic[tag - 'a'] && put(reader, basic[tag - 'a']);
    }
}

/* A path is a type too. */
static bool read_type(Reader *reader) {
    if (!*reader->next || reader->depth == DEPTH_MAX || ++reader->steps > STEPS_MAX)
        return false;
    reader->depth++;
    bool is_read = read_tagged(reader, *reader->next++);
    reader->depth--;
    return is_read;
}

bool rust_demangle(const char *stem, Buffer *out) {
    const char *legacy = startswith(stem, "_ZN"), *v0 = startswith(stem, "_R");

    if (legacy)
        return read_legacy(&(Reader){legacy, legacy, out});
    return v0 && read_type(&(Reader){v0, v0, out});
}
