/* SPDX-License-Identifier: MIT */
#pragma once

#include "ipc/snapshot.h"

/* One snapshot as the renderers see it: a layout, and its values at one time. Unchanging. */

typedef struct View View;
struct View {
    unsigned references;
    View *owner; /* of the mapping and the label texts; NULL if this view is */
    Layout layout;
    /* Each label set as the text formats spell it, made once for a layout. That of set N runs from
     * label_offsets[N] to label_offsets[N + 1]. */
    char *label_texts;
    size_t *label_offsets;
    SnapshotInfo info;
    const uint64_t *bins; /* after the values */
    SnapshotValue values[];
};

/* Copies the values of a snapshot file, which the caller keeps. Gives -EBADMSG unless
 * layout_is_sound(). */
int view_from_file(int fd, SnapshotInfo info, View **ret);
/* Copies the values that an earlier view's file has now. */
int view_renew(View *earlier, SnapshotInfo info, View **ret);

DECLARE_REFERENCES(View, view)

/* Of all that exist, with their layouts. */
extern size_t bytes_in_views;

static inline const char *view_text(const View *view, uint32_t offset) {
    return view->layout.strings + offset;
}

/* These two are of the family's series number `i`. */
static inline const SnapshotValue *view_values(const View *view, const SnapshotFamily *family,
                                               size_t i) {
    return view->values + family->first_value + i * values_per_series(family->buckets);
}

static inline const uint64_t *view_bins(const View *view, const SnapshotFamily *family, size_t i) {
    return view->bins + family->first_bin + i * family->bins_per_series;
}

/* The value of a series that is no histogram. An age is as of `now`. */
static inline SnapshotValue view_sample(const View *view, const SnapshotFamily *family, size_t i,
                                        usec_t now) {
    SnapshotValue value = view->values[family->first_value + i];

    if (family->type != METRIC_AGE || value.kind == VALUE_ABSENT)
        return value;
    return (SnapshotValue){.real = (double)(now - MIN(now, value.integer)) / SECOND,
                           .kind = VALUE_REAL};
}

/* A row of texts, such as a label set's, is walked with this until it gives an empty one. */
static inline const char *next_text(const char *text) {
    return strchr(text, '\0') + 1;
}

/* Appends a text with a backslash before each of the special characters, and \n for a line end. */
void put_escaped(const char *text, const char *special, Buffer *out);

/* Whether the configuration has a section of this name. */
bool view_has_section(const View *view, const char *name);
/* Whether any series of the family has a value. */
bool view_has_values(const View *view, const SnapshotFamily *family);
