/* SPDX-License-Identifier: MIT */
#include "base/json.h"

#include "base/text.h"

json_t *json_text(const char *text) {
    AUTO_BUFFER Buffer valid = {0};

    if (!text)
        return json_null();
    buffer_add_utf8(&valid, text);
    return json_string(buffer_text(&valid));
}

JsonList json_list_begin(Buffer *out, const char *name) {
    buffer_printf(out, "{\"%s\": [", name);
    return (JsonList){out};
}

static int add_chunk(const char *chunk, size_t size, void *userdata) {
    buffer_add(userdata, chunk, size);
    return 0;
}

void json_write(json_t *value, Buffer *out) {
    if (!value || json_dump_callback(value, add_chunk, out, JSON_REAL_PRECISION(15)) < 0)
        out->failed = true;
    json_decref(value);
}

void json_list_add(JsonList *list, json_t *element) {
    buffer_puts(list->out, list->has_elements ? ",\n" : "\n");
    list->has_elements = true;
    json_write(element, list->out);
}

int json_list_end(JsonList *list) {
    buffer_puts(list->out, "\n]}\n");
    return list->out->failed ? -ENOMEM : 0;
}

void json_append(json_t **array, json_t *element) {
    if (json_array_append_new(*array, element) < 0)
        json_decref(TAKE_PTR(*array));
}

void json_put(json_t **object, const char *key, json_t *value) {
    AUTO_BUFFER Buffer valid = {0};

    buffer_add_utf8(&valid, key);
    if (json_object_set_new(*object, buffer_text(&valid), value) < 0)
        json_decref(TAKE_PTR(*object));
}
