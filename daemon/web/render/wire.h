/* SPDX-License-Identifier: MIT */
#pragma once

#include <endian.h>

#include "base/buffer.h"

/* Protobuf's wire format. Each function appends to a buffer, or spells at a place that has the
 * room and returns the end. */

#define VARINT_MAX 10

typedef enum WireType {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_DELIMITED,
} WireType;

static inline char *wire_spell_varint(char *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}

static inline char *wire_spell_double(char *out, double value) {
    uint64_t bits;

    memcpy(&bits, &value, sizeof(bits));
    bits = htole64(bits);
    return mempcpy(out, &bits, sizeof(bits));
}

/* The tag of a field below 16. */
static inline char wire_short_tag(unsigned field, WireType type) {
    return (char)(field << 3 | type);
}

static inline void wire_varint(uint64_t value, Buffer *out) {
    if (buffer_reserve(out, VARINT_MAX))
        out->length = (size_t)(wire_spell_varint(out->data + out->length, value) - out->data);
}

/* The varint of a sint32 or a sint64, given in two's complement. */
static inline uint64_t wire_zigzag(uint64_t value) {
    return value >> 63 ? ~(value << 1) : value << 1;
}

static inline void wire_tag(unsigned field, WireType type, Buffer *out) {
    wire_varint(field << 3 | type, out);
}

static inline void wire_unsigned(unsigned field, uint64_t value, Buffer *out) {
    wire_tag(field, WIRE_VARINT, out);
    wire_varint(value, out);
}

static inline void wire_signed(unsigned field, int64_t value, Buffer *out) {
    wire_unsigned(field, wire_zigzag((uint64_t)value), out);
}

static inline void wire_double(unsigned field, double value, Buffer *out) {
    wire_tag(field, WIRE_FIXED64, out);
    if (buffer_reserve(out, sizeof(value)))
        out->length = (size_t)(wire_spell_double(out->data + out->length, value) - out->data);
}

static inline void wire_text(unsigned field, const char *text, Buffer *out) {
    size_t length = strlen(text);

    wire_tag(field, WIRE_DELIMITED, out);
    wire_varint(length, out);
    buffer_add(out, text, length);
}

/* What is appended between this and wire_end(), which takes the result, gets its length before it.
 * Most messages are short, so one byte is kept for that. */
static inline size_t wire_begin(Buffer *out) {
    buffer_putc(out, 0);
    return out->length;
}

static inline size_t wire_begin_field(unsigned field, Buffer *out) {
    wire_tag(field, WIRE_DELIMITED, out);
    return wire_begin(out);
}

static inline void wire_end(size_t start, Buffer *out) {
    size_t length = out->length - start;
    char prefix[VARINT_MAX];
    size_t extra = (size_t)(wire_spell_varint(prefix, length) - prefix) - 1;

    if (!buffer_reserve(out, extra) || out->failed)
        return;
    if (extra > 0)
        memmove(out->data + start + extra, out->data + start, length);
    (void)wire_spell_varint(out->data + start - 1, length);
    out->length += extra;
}
