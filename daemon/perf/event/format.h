/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"

/* A tracepoint's record, as its file `format` in tracefs describes it. Pure. */

typedef enum FieldShape {
    SHAPE_INTEGER,
    SHAPE_ADDRESS,       /* an integer that points somewhere */
    SHAPE_TEXT,          /* an array of characters */
    SHAPE_DYNAMIC_TEXT,  /* its length and its place in the record, 16 bits each */
    SHAPE_RELATIVE_TEXT, /* the same, but the place is counted from the field's end */
    SHAPE_IP_ADDRESS,    /* of 4 or 16 bytes */
    SHAPE_OTHER,
} FieldShape;

typedef struct ValueName {
    uint64_t value;
    char *name;
} ValueName;

typedef struct RecordField {
    char *name, *type;
    FieldShape shape;
    uint16_t offset, size;
    bool is_signed;
    /* Those that the kernel prints for it, as far as the file gives their numbers. */
    ValueName *names;
    size_t n_names;
    bool names_bits; /* each name stands for some bits, and not for the whole value */
} RecordField;

/* Start from {0}. */
typedef struct RecordFormat {
    uint64_t id;
    RecordField *fields; /* with the common_ ones */
    size_t n_fields;
} RecordFormat;

#define RECORD_FIELDS_MAX 256

/* Gives -EBADMSG if the text is no such file. Call record_format_done() whatever this returns. */
int record_format_parse(const char *text, RecordFormat *format);
void record_format_done(RecordFormat *format);

/* NULL if there is none. */
const RecordField *record_format_find(const RecordFormat *format, const char *name);

/* Appends the names of the tracepoint's own fields, with commas between them, or "none". */
void record_format_list(const RecordFormat *format, Buffer *out);

static inline bool record_field_is_own(const RecordField *field) {
    return !startswith(field->name, "common_") && !startswith(field->name, "__");
}
