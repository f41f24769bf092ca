/* SPDX-License-Identifier: MIT */
#include "web/http/body.h"

size_t bytes_in_bodies;

Body *body_from_buffer(Buffer *buffer) {
    Body *body = buffer_text(buffer) ? malloc(sizeof(Body)) : NULL;

    if (!body)
        return NULL;
    *body = (Body){.references = 1, .length = buffer->length};
    body->data = buffer_take(buffer);
    assert(body->data); /* buffer_text() has succeeded above */
    bytes_in_bodies += body->length;
    return body;
}

static void body_free(Body *body) {
    bytes_in_bodies -= body->length;
    free(body->data);
    free(body);
}
DEFINE_REFERENCES(Body, body, body_free)
