/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/index.h"

/* Labels are arrays that end with a NULL name; a NULL array is empty. Their values are any bytes:
 * escaping is left to whoever renders them. Pure. */

#define LABELS_MAX 24

typedef enum LabelRole {
    LABEL_KEY,    /* what a value is broken down by, such as a reason */
    LABEL_TARGET, /* whose count it is */
    LABEL_DEVICE, /* which PMU, link or group counted it */
    LABEL_PLACE,  /* in which part of the processors or their memory */
} LabelRole;

typedef struct Label {
    const char *name, *value;
    LabelRole role;
} Label;

#define LABELS(...) ((const Label[]){__VA_ARGS__, {0}})

#define LABELS_FOREACH(label, labels) \
    for (const Label *label = (labels); label && label->name; label++)

/* Puts an array together in `items` without allocating. It borrows the texts that it is given, and
 * must not be copied. Start from {0}. */
typedef struct LabelBuilder {
    Label items[LABELS_MAX + 1];
    size_t n;
    char numbers[LABELS_MAX][sizeof("-9223372036854775808")];
} LabelBuilder;

void labels_add(LabelBuilder *builder, LabelRole role, const char *name, const char *value);
void labels_add_number(LabelBuilder *builder, LabelRole role, const char *name, long long value);
void labels_add_all(LabelBuilder *builder, const Label *labels);

/* The array and its texts in one block, for the caller to free. NULL when memory runs out. */
Label *labels_copy(const Label *labels);

/* The value of the label of this name, or NULL. */
const char *labels_find(const Label *labels, const char *name);

int labels_compare(const Label *a, const Label *b);

/* For an Index whose keys are labels. */
int compare_label_keys(const void *a, const void *b);

/* Carries a digest on; see hash_bytes(). */
uint64_t hash_labels(uint64_t hash, const Label *labels);
