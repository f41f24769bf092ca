/* SPDX-License-Identifier: MIT */
#include "web/render/view.h"

#include "base/text.h"

size_t bytes_in_views;

/* The values, and the bins that follow them. */
static size_t changing_bytes(const SnapshotHeader *header) {
    return header->n_values * sizeof(SnapshotValue) + header->n_bins * sizeof(uint64_t);
}

static size_t bytes_of(const View *view) {
    const SnapshotHeader *header = &view->layout.header;
    size_t shared = view->layout.size + view->label_offsets[header->n_label_sets];

    return changing_bytes(header) + (view->owner ? 0 : shared);
}

static View *copy_values(const View *like, SnapshotInfo info) {
    size_t size = changing_bytes(&like->layout.header);
    View *view = malloc(sizeof(View) + size);

    if (!view)
        return NULL;
    *view = *like;
    view->references = 1;
    view->info = info;
    view->bins = (const void *)(view->values + like->layout.header.n_values);
    memcpy(view->values, like->layout.values, size);
    return view;
}

void put_escaped(const char *text, const char *special, Buffer *out) {
    for (;;) {
        size_t plain = strcspn(text, special);

        buffer_add(out, text, plain);
        text += plain;
        if (!*text)
            return;
        buffer_printf(out, "\\%c", *text == '\n' ? 'n' : *text);
        text++;
    }
}

static void spell_labels(const char *name, Buffer *out) {
    for (const char *separator = ""; *name; name = next_text(next_text(name))) {
        buffer_puts(out, separator);
        buffer_puts(out, name);
        buffer_puts(out, "=\"");
        put_escaped(next_text(name), "\\\"\n", out);
        buffer_putc(out, '"');
        separator = ",";
    }
}

int view_from_file(int fd, SnapshotInfo info, View **ret) {
    AUTO_BUFFER Buffer texts = {0};
    View like = {0};

    int r = layout_map(fd, false, &like.layout);
    if (r < 0)
        return r;
    if (!layout_is_sound(&like.layout)) {
        layout_unmap(&like.layout);
        return -EBADMSG;
    }
    size_t n_sets = like.layout.header.n_label_sets;
    AUTO_FREE size_t *offsets = calloc(n_sets + 1, sizeof(size_t));

    for (size_t i = 0; offsets && i < n_sets; i++) {
        spell_labels(view_text(&like, like.layout.label_sets[i]), &texts);
        offsets[i + 1] = texts.length;
    }
    View *view = offsets && buffer_text(&texts) ? copy_values(&like, info) : NULL;
    if (!view) {
        layout_unmap(&like.layout);
        return -ENOMEM;
    }
    view->label_texts = buffer_take(&texts);
    view->label_offsets = TAKE_PTR(offsets);
    bytes_in_views += bytes_of(view);
    *ret = view;
    return 0;
}

int view_renew(View *earlier, SnapshotInfo info, View **ret) {
    View *view = copy_values(earlier, info);

    if (!view)
        return -ENOMEM;
    view->owner = view_ref(earlier->owner ? earlier->owner : earlier);
    bytes_in_views += bytes_of(view);
    *ret = view;
    return 0;
}

static void view_free(View *view) {
    bytes_in_views -= bytes_of(view);
    if (view->owner)
        view_unref(view->owner);
    else {
        layout_unmap(&view->layout);
        free(view->label_texts);
        free(view->label_offsets);
    }
    free(view);
}
DEFINE_REFERENCES(View, view, view_free)

bool view_has_section(const View *view, const char *name) {
    for (const char *known = view_text(view, view->layout.header.sections); *known;
         known = next_text(known))
        if (streq(known, name))
            return true;
    return false;
}

bool view_has_values(const View *view, const SnapshotFamily *family) {
    FOREACH(value, view->values + family->first_value,
            family->n_series * values_per_series(family->buckets))
        if (value->kind != VALUE_ABSENT)
            return true;
    return false;
}
