/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* The bytes of an answer, shared by all clients that get it. */
typedef struct Body {
    unsigned references;
    char *data;
    size_t length;
} Body;

/* Returns a new reference, or NULL if memory runs out or the buffer had failed. The buffer is
 * emptied on success. */
Body *body_from_buffer(Buffer *buffer);
DECLARE_REFERENCES(Body, body)

/* The total length of all bodies that exist. */
extern size_t bytes_in_bodies;
