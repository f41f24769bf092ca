/* SPDX-License-Identifier: MIT */
#include "web/http/body.h"

#include <libdeflate.h>

/* Metrics repeat themselves so much that higher levels gain little. */
#define COMPRESSION_LEVEL 1

size_t bytes_in_bodies;

Body *body_from_buffer(Buffer *buffer) {
    Body *body = buffer_text(buffer) ? malloc(sizeof(Body)) : NULL;

    if (!body)
        return NULL;
    *body = (Body){.references = 1, .length = buffer->length, .capacity = buffer->capacity};
    body->data = buffer_take(buffer);
    assert(body->data); /* buffer_text() has succeeded above */
    bytes_in_bodies += body->length;
    return body;
}

Body *body_gzip(const Body *plain) {
    static struct libdeflate_compressor *compressor;
    AUTO_BUFFER Buffer packed = {0};

    if (!compressor)
        compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor)
        return NULL;
    size_t bound = libdeflate_gzip_compress_bound(compressor, plain->length);
    if (!buffer_reserve(&packed, bound))
        return NULL;
    packed.length =
        libdeflate_gzip_compress(compressor, plain->data, plain->length, packed.data, bound);
    return body_from_buffer(&packed);
}

void body_recycle(Body *body, Buffer *buffer) {
    if (body && body->references == 1) {
        buffer_done(buffer);
        *buffer = (Buffer){TAKE_PTR(body->data), .capacity = body->capacity};
    }
    body_unref(body);
}

static void body_free(Body *body) {
    bytes_in_bodies -= body->length;
    free(body->data);
    free(body);
}
DEFINE_REFERENCES(Body, body, body_free)
