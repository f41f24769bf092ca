/* SPDX-License-Identifier: MIT */
#include "web/render/exposition.h"

#include "web/render/number.h"

const char *text_content_type(TextFormat format) {
    if (format == TEXT_OPENMETRICS)
        return "application/openmetrics-text; version=1.0.0; charset=utf-8; escaping=underscores";
    return "text/plain; version=0.0.4; charset=utf-8";
}

static void put_help(const char *help, TextFormat format, Buffer *out) {
    for (;;) {
        size_t plain = strcspn(help, format == TEXT_OPENMETRICS ? "\\\n\"" : "\\\n");
        buffer_add(out, help, plain);
        help += plain;
        if (!*help)
            return;
        buffer_printf(out, "\\%c", *help == '\n' ? 'n' : *help);
        help++;
    }
}

static void start_comment(const char *keyword, const char *name, const char *suffix, Buffer *out) {
    buffer_puts(out, keyword);
    buffer_puts(out, name);
    buffer_puts(out, suffix);
    buffer_putc(out, ' ');
}

static void put_comments(const View *view, const SnapshotFamily *family, TextFormat format,
                         Buffer *out) {
    const char *name = view_text(view, family->name);
    const char *suffix = format == TEXT_OPENMETRICS ? "" : metric_suffix(family->type);

    start_comment("# HELP ", name, suffix, out);
    put_help(view_text(view, family->help), format, out);
    start_comment("\n# TYPE ", name, suffix, out);
    buffer_puts(out, metric_type_name(family->type));
    if (format == TEXT_OPENMETRICS && family->unit != 0) {
        start_comment("\n# UNIT ", name, suffix, out);
        buffer_puts(out, view_text(view, family->unit));
    }
    buffer_putc(out, '\n');
}

static const char *part_suffix(char part) {
    return part == PART_BUCKET ? "_bucket" : part == PART_SUM ? "_sum" : "_count";
}

static void put_samples(const View *view, const SnapshotFamily *family, usec_t now, Buffer *out) {
    const char *name = view_text(view, family->name), *suffix = metric_suffix(family->type);
    size_t name_length = strlen(name);

    for (size_t i = family->first_series; i < family->first_series + family->n_series; i++) {
        const char *labels = view_text(view, view->layout.series[i].labels);
        size_t labels_length = view->layout.series[i].labels_length;
        const SnapshotValue *value = &view->values[i];

        if (value->kind == VALUE_ABSENT ||
            !buffer_reserve(out, name_length + labels_length + NUMBER_MAX + sizeof("_bucket{} \n")))
            continue;
        if (family->type == METRIC_HISTOGRAM) {
            suffix = part_suffix(*labels++);
            labels_length--;
        }

        char *p = stpcpy(mempcpy(out->data + out->length, name, name_length), suffix);
        if (labels_length > 0) {
            *p++ = '{';
            p = mempcpy(p, labels, labels_length);
            *p++ = '}';
        }
        *p++ = ' ';
        if (family->type == METRIC_AGE)
            p = put_real(p, (double)(now - MIN(now, value->integer)) / SECOND);
        else
            p = put_value(p, value);
        *p++ = '\n';
        out->length = (size_t)(p - out->data);
    }
}

void render_metrics(const View *view, TextFormat format, const Strings *sections, Buffer *out) {
    usec_t now = now_usec();

    FOREACH(family, view->layout.families, view->layout.header.n_families) {
        if (sections && family->section != 0 &&
            !strings_contain(sections, view_text(view, family->section)))
            continue;
        if (!view_has_values(view, family))
            continue;
        put_comments(view, family, format, out);
        put_samples(view, family, now, out);
    }
    if (format == TEXT_OPENMETRICS)
        buffer_puts(out, "# EOF\n");
}
