/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* The bytes of an answer, shared by all clients that get it. */
typedef struct Body {
    unsigned references;
    char *data;
    size_t length, capacity;
} Body;

/* These give NULL when memory runs out, or ran out in the buffer. */
Body *body_from_buffer(Buffer *buffer);
Body *body_gzip(const Body *plain);

/* Drops a reference. If it is the last, the memory goes to the buffer, emptied. Takes NULL. */
void body_recycle(Body *body, Buffer *buffer);
Body *body_ref(Body *body);
/* Takes NULL. */
void body_unref(Body *body);
DEFINE_CLEANUP(Body, body_unref)

/* Of all that exist. */
size_t bytes_in_bodies(void);
