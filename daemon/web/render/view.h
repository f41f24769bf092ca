/* SPDX-License-Identifier: MIT */
#pragma once

#include "ipc/snapshot.h"

/* One snapshot as the renderers see it: a layout, and its values at one time. Unchanging. */

/* Numbered texts that do not change, spelled once for a layout. Text N runs from offsets[N] to
 * offsets[N + 1]. */
typedef struct SpelledTexts {
    char *data;
    size_t *offsets;
} SpelledTexts;

/* What the views of one snapshot file have in common, besides the layout that this keeps mapped. */
typedef struct Mapping {
    unsigned references;
    Layout layout;
    SpelledTexts text_labels;
    /* These are made when their format is first asked for. The comments are by family. */
    SpelledTexts wire_labels, text_comments, openmetrics_comments;
} Mapping;

typedef struct View {
    unsigned references;
    Mapping *mapping;
    Layout layout; /* the mapping's */
    SnapshotInfo info;
    const uint64_t *bins; /* after the values */
    SnapshotValue values[];
} View;

/* Copies the values of a snapshot file, which the caller keeps. Gives -EBADMSG unless
 * layout_is_sound(). */
int view_from_file(int fd, SnapshotInfo info, View **ret);
/* Copies the values that an earlier view's file has now. */
int view_renew(const View *earlier, SnapshotInfo info, View **ret);

DECLARE_REFERENCES(View, view)

/* Of all that exist, with their layouts. */
extern size_t bytes_in_views;
/* The part of that which stays for as long as this view does. Accepts NULL. */
size_t view_bytes(const View *view);

/* Calls `spell` for each number below n, unless `texts` has them already. */
int spell_texts(const Layout *layout, size_t n,
                void (*spell)(const Layout *layout, size_t number, Buffer *out),
                SpelledTexts *texts);

/* They have no terminator. */
static inline const char *spelled_text(const SpelledTexts *texts, size_t number,
                                       size_t *ret_length) {
    *ret_length = texts->offsets[number + 1] - texts->offsets[number];
    return texts->data + texts->offsets[number];
}

/* Of the layout's series of that number. */
static inline const char *spelled_labels(const View *view, const SpelledTexts *labels,
                                         size_t series, size_t *ret_length) {
    return spelled_text(labels, view->layout.series[series], ret_length);
}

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

/* Whether its text is some hundred kilobytes at most, unless its labels are very long. Accepts
 * NULL. */
bool view_is_small(const View *view);
/* Whether the configuration has a section of this name. */
bool view_has_section(const View *view, const char *name);
/* Whether any series of the family has a value. */
bool view_has_values(const View *view, const SnapshotFamily *family);
