/* SPDX-License-Identifier: MIT */
#include "web/render/view.h"

#include <errno.h>

#include "base/text.h"

static size_t total_bytes;

size_t bytes_in_views(void) {
    return total_bytes;
}

static size_t bytes_of(const View *view) {
    return view->layout.header.n_series * sizeof(SnapshotValue) +
           (view->owner ? 0 : view->layout.size);
}

static View *copy_values(const Layout *layout, View *owner, SnapshotInfo info) {
    size_t size = layout->header.n_series * sizeof(SnapshotValue);
    View *view = malloc(sizeof(View) + size);

    if (!view)
        return NULL;
    *view = (View){
        .references = 1, .owner = owner ? view_ref(owner) : NULL, .layout = *layout, .info = info};
    total_bytes += bytes_of(view);
    memcpy(view->values, layout->values, size);
    return view;
}

int view_from_file(int fd, SnapshotInfo info, View **ret) {
    Layout layout;

    int r = layout_map(fd, false, &layout);
    if (r < 0)
        return r;
    *ret = copy_values(&layout, NULL, info);
    if (!*ret)
        layout_unmap(&layout);
    return *ret ? 0 : -ENOMEM;
}

int view_renew(View *earlier, SnapshotInfo info, View **ret) {
    *ret = copy_values(&earlier->layout, earlier->owner ? earlier->owner : earlier, info);
    return *ret ? 0 : -ENOMEM;
}

View *view_ref(View *view) {
    view->references++;
    return view;
}

void view_unref(View *view) {
    while (view && --view->references == 0) {
        total_bytes -= bytes_of(view);
        if (!view->owner)
            layout_unmap(&view->layout);
        free(TAKE(view, view->owner));
    }
}

bool view_has_section(const View *view, const char *name) {
    for (const char *known = view_text(view, view->layout.header.sections); *known;
         known += strlen(known) + 1)
        if (streq(known, name))
            return true;
    return false;
}

bool view_has_values(const View *view, const SnapshotFamily *family) {
    FOREACH(value, view->values + family->first_series, family->n_series)
        if (value->kind != VALUE_ABSENT)
            return true;
    return false;
}
