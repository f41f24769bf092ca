/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* The bytes of an answer, shared by all clients that get it. */
typedef struct Body {
    unsigned references;
    char *data;
    size_t length, capacity;
} Body;

/* Both return a new reference, or NULL if memory runs out or the buffer had failed. The buffer is
 * emptied on success. */
Body *body_from_buffer(Buffer *buffer);
Body *body_gzip(const Body *plain);

/* Drops a reference. After the last, the buffer gets the memory for reuse. Accepts NULL. */
void body_recycle(Body *body, Buffer *buffer);
DECLARE_REFERENCES(Body, body)

/* The total length of all bodies that exist. */
extern size_t bytes_in_bodies;
