/* SPDX-License-Identifier: MIT */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* A JSON string of any bytes (see append_utf8()); null for NULL. NULL when memory runs out. */
json_t *json_text(const char *text);

/* Takes the value. NULL, as jansson gives when memory runs out, fails the buffer. */
void json_write(json_t *value, Buffer *out);

/* Writes {"NAME": [...]} an element at a time, so that a long list is never one tree. */
typedef struct JsonList {
    Buffer *out;
    bool has_elements;
} JsonList;

JsonList json_list_begin(Buffer *out, const char *name);
/* Takes the element, like json_write(). */
void json_list_add(JsonList *list, json_t *element);
int json_list_end(JsonList *list);

/* Appends, taking the element. On failure *array is freed and NULL, which json_pack() refuses. */
void json_append(json_t **array, json_t *element);
void json_put(json_t **object, const char *key, json_t *value);
