/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"
#include "ipc/snapshot.h"

/* One snapshot as the renderers see it: a layout, and its values at one time. Unchanging. */

typedef struct View View;
struct View {
    unsigned references;
    View *owner; /* of the mapping; NULL if this view is */
    Layout layout;
    SnapshotInfo info;
    SnapshotValue values[];
};

/* Copies the values of a snapshot file, which the caller keeps. */
int view_from_file(int fd, SnapshotInfo info, View **ret);
/* Copies the values that an earlier view's file has now. */
int view_renew(View *earlier, SnapshotInfo info, View **ret);

View *view_ref(View *view);
/* Takes NULL. */
void view_unref(View *view);
DEFINE_CLEANUP(View, view_unref)

/* Of all that exist, with their layouts. */
size_t bytes_in_views(void);

static inline const char *view_text(const View *view, uint32_t offset) {
    return view->layout.strings + offset;
}

/* Whether the configuration has a section of this name. */
bool view_has_section(const View *view, const char *name);
/* Whether any series of the family has a value. */
bool view_has_values(const View *view, const SnapshotFamily *family);
