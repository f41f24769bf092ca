/* SPDX-License-Identifier: MIT */
#include "web/render/view.h"

#include "base/text.h"

#define SMALL_MAX 2048

size_t bytes_in_views;

/* The values, and the bins that follow them. */
static size_t changing_bytes(const SnapshotHeader *header) {
    return header->n_values * sizeof(SnapshotValue) + header->n_bins * sizeof(uint64_t);
}

static size_t mapping_bytes(const Mapping *mapping) {
    return mapping->layout.size + mapping->text_labels.offsets[mapping->layout.header.n_label_sets];
}

size_t view_bytes(const View *view) {
    return view ? changing_bytes(&view->layout.header) + mapping_bytes(view->mapping) : 0;
}

static int view_new(Mapping *mapping, SnapshotInfo info, View **ret) {
    const Layout *layout = &mapping->layout;
    size_t size = changing_bytes(&layout->header);
    View *view = malloc(sizeof(View) + size);

    if (!view)
        return -ENOMEM;
    *view = (View){1, mapping, *layout, info};
    view->bins = (const void *)(view->values + layout->header.n_values);
    memcpy(view->values, layout->values, size);
    bytes_in_views += size + (mapping->references++ == 0 ? mapping_bytes(mapping) : 0);
    *ret = view;
    return 0;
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

static void spell_labels(const Layout *layout, size_t set, Buffer *out) {
    const char *name = layout->strings + layout->label_sets[set];

    for (const char *separator = ""; *name; name = next_text(next_text(name))) {
        buffer_puts(out, separator);
        buffer_puts(out, name);
        buffer_puts(out, "=\"");
        put_escaped(next_text(name), "\\\"\n", out);
        buffer_putc(out, '"');
        separator = ",";
    }
}

int spell_texts(const Layout *layout, size_t n,
                void (*spell)(const Layout *layout, size_t number, Buffer *out),
                SpelledTexts *texts) {
    if (texts->data)
        return 0;

    AUTO_FREE size_t *offsets = calloc(n + 1, sizeof(size_t));
    AUTO_BUFFER Buffer data = {0};
    for (size_t i = 0; offsets && i < n; i++) {
        spell(layout, i, &data);
        offsets[i + 1] = data.length;
    }
    if (!offsets || !buffer_text(&data))
        return -ENOMEM;
    *texts = (SpelledTexts){buffer_take(&data), TAKE_PTR(offsets)};
    return 0;
}

static void spelled_texts_done(const SpelledTexts *texts) {
    free(texts->data);
    free(texts->offsets);
}

static void mapping_free(Mapping *mapping) {
    layout_unmap(&mapping->layout);
    spelled_texts_done(&mapping->text_labels);
    spelled_texts_done(&mapping->wire_labels);
    spelled_texts_done(&mapping->text_comments);
    spelled_texts_done(&mapping->openmetrics_comments);
    free(mapping);
}

int view_from_file(int fd, SnapshotInfo info, View **ret) {
    Mapping *mapping = calloc(1, sizeof(Mapping));
    if (!mapping)
        return -ENOMEM;

    int r = layout_map(fd, false, &mapping->layout);
    if (r >= 0)
        r = layout_is_sound(&mapping->layout)
                ? spell_texts(&mapping->layout, mapping->layout.header.n_label_sets, spell_labels,
                              &mapping->text_labels)
                : -EBADMSG;
    if (r >= 0)
        r = view_new(mapping, info, ret);
    if (r < 0)
        mapping_free(mapping);
    return r;
}

int view_renew(const View *earlier, SnapshotInfo info, View **ret) {
    return view_new(earlier->mapping, info, ret);
}

static void view_free(View *view) {
    bytes_in_views -= changing_bytes(&view->layout.header);
    if (--view->mapping->references == 0) {
        bytes_in_views -= mapping_bytes(view->mapping);
        mapping_free(view->mapping);
    }
    free(view);
}
DEFINE_REFERENCES(View, view, view_free)

bool view_is_small(const View *view) {
    return !view || (size_t)view->layout.header.n_values + view->layout.header.n_bins <= SMALL_MAX;
}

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
