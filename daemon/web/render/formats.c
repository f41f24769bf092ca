/* SPDX-License-Identifier: MIT */
#include "web/render/formats.h"

#include "web/render/exposition.h"
#include "web/render/protobuf.h"

const char *format_content_type(Format format) {
    if (format == FORMAT_PROTOBUF)
        return PROTOBUF_TYPE "; proto=" PROTOBUF_MESSAGE "; encoding=delimited";
    if (format == FORMAT_OPENMETRICS)
        return "application/openmetrics-text; version=1.0.0; charset=utf-8; escaping=underscores";
    return "text/plain; version=0.0.4; charset=utf-8";
}

void render_metrics(const View *view, Format format, const Strings *sections, Buffer *out) {
    usec_t now = now_usec();

    FOREACH(family, view->layout.families, view->layout.header.n_families) {
        if (sections && family->section != 0 &&
            !strings_contain(sections, view_text(view, family->section)))
            continue;
        if (!view_has_values(view, family))
            continue;
        if (format == FORMAT_PROTOBUF)
            put_protobuf_family(view, family, now, out);
        else
            put_text_family(view, family, format, now, out);
    }
    if (format == FORMAT_OPENMETRICS)
        buffer_puts(out, "# EOF\n");
}
