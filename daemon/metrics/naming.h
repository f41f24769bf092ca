/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* How metrics and labels are spelled. Pure. */

/* pmud_SECTION_EVENT[_UNIT], in lower case, with one _ for each run of other characters. It lacks
 * the _total that a counter gets when it is rendered. For the caller to free; NULL without memory.
 */
char *metric_name(const char *section, const char *event, const char *unit);

/* The base unit for one that a driver names, and the scale that gives values in it. An unknown
 * unit is returned as it is; NULL or "" gives NULL. */
const char *base_unit(const char *unit, double *scale);

/* Appends any bytes as valid UTF-8. A byte that is not becomes U+FFFD and two hexadecimal digits,
 * as do the bytes of U+FFFD itself, so that different texts stay different. */
void append_utf8(Buffer *out, const char *text);

/* Label sets are kept as exposed: name="value",name="value" without the braces. */
void labels_add(Buffer *labels, const char *name, const char *value);
void labels_add_number(Buffer *labels, const char *name, long long value);
/* `more` may be NULL or empty. */
void labels_join(Buffer *labels, const char *more);
/* One label within a set. */
typedef struct Label {
    const char *text;
    size_t name_length, length; /* the latter with the value and its quotes; 0 if there is none */
} Label;

/* Steps through a set. False at its end. */
bool labels_next(const char **cursor, Label *ret);
/* The label of the same name. */
Label labels_find(const char *labels, Label like);
void labels_copy(Buffer *labels, Label label);

typedef enum LabelKind {
    LABEL_TARGET, /* whose count it is */
    LABEL_PLACE,  /* on which part of the processors or their memory it was counted */
    LABEL_DEVICE, /* any other */
} LabelKind;

LabelKind label_kind(Label label);
