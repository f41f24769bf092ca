/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* A growing string; start from {0}. When memory runs out, `failed` is set and stays set, so a
 * writer checks once, at the end. */
typedef struct Buffer {
    char *data;
    size_t length;
    size_t capacity;
    bool failed;
} Buffer;

#define AUTO_BUFFER CLEANUP(buffer_done)

void buffer_done(Buffer *buffer);
bool buffer_grow(Buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and a terminator. */
static inline bool buffer_reserve(Buffer *buffer, size_t extra) {
    return buffer->capacity - buffer->length > extra || buffer_grow(buffer, extra);
}

static inline void buffer_add(Buffer *buffer, const void *data, size_t length) {
    if (length == 0 || !buffer_reserve(buffer, length))
        return;
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
}

static inline void buffer_puts(Buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_putc(Buffer *buffer, char c) {
    buffer_add(buffer, &c, 1);
}

void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Returns the NUL-terminated text, valid until the next change, or NULL if the buffer failed. */
const char *buffer_text(Buffer *buffer);

/* Empties the buffer and returns its text, which the caller frees; NULL if the buffer failed. */
char *buffer_take(Buffer *buffer);
