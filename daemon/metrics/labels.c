/* SPDX-License-Identifier: MIT */
#include "metrics/labels.h"

#include "base/text.h"

void labels_add(LabelBuilder *builder, LabelRole role, const char *name, const char *value) {
    assert(builder->n < LABELS_MAX);
    builder->items[builder->n++] = (Label){name, value, role};
}

void labels_add_number(LabelBuilder *builder, LabelRole role, const char *name, long long value) {
    char *text = builder->numbers[builder->n];

    labels_add(builder, role, name, text);
    (void)snprintf(text, sizeof(builder->numbers[0]), "%lld", value);
}

void labels_add_all(LabelBuilder *builder, const Label *labels) {
    LABELS_FOREACH(label, labels)
        labels_add(builder, label->role, label->name, label->value);
}

Label *labels_copy(const Label *labels) {
    size_t n = 0, text_size = 0;

    LABELS_FOREACH(label, labels) {
        text_size += strlen(label->name) + strlen(label->value) + 2;
        n++;
    }
    Label *copy = malloc((n + 1) * sizeof(Label) + text_size);
    if (!copy)
        return NULL;

    char *name = (char *)(copy + n + 1);
    for (size_t i = 0; i < n; i++) {
        char *value = stpcpy(name, labels[i].name) + 1;

        copy[i] = (Label){name, value, labels[i].role};
        name = stpcpy(value, labels[i].value) + 1;
    }
    copy[n] = (Label){0};
    return copy;
}

const char *labels_find(const Label *labels, const char *name) {
    LABELS_FOREACH(label, labels)
        if (streq(label->name, name))
            return label->value;
    return NULL;
}

int labels_compare(const Label *a, const Label *b) {
    for (; a && a->name && b && b->name; a++, b++) {
        int order = strcmp(a->value, b->value);

        if (order == 0)
            order = strcmp(a->name, b->name);
        if (order != 0)
            return order;
    }
    return (a && a->name) - (b && b->name);
}

int compare_label_keys(const void *a, const void *b) {
    return labels_compare(((const IndexKey *)a)->data, ((const IndexKey *)b)->data);
}

uint64_t hash_labels(uint64_t hash, const Label *labels) {
    LABELS_FOREACH(label, labels)
        hash = hash_text(hash_text(hash, label->name), label->value);
    return hash;
}
