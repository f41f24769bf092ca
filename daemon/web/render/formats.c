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

static bool is_selected(const MetricStream *stream, const SnapshotFamily *family) {
    return (stream->sections.n == 0 || family->section == 0 ||
            strings_contain(&stream->sections, view_text(stream->view, family->section))) &&
           view_has_values(stream->view, family);
}

/* Stops early once the buffer has so many bytes. */
static void continue_family(MetricStream *stream, size_t enough, Buffer *out) {
    const SnapshotFamily *family = &stream->view->layout.families[stream->family];

    if (stream->series == 0 && !is_selected(stream, family))
        stream->series = family->n_series;
    else if (stream->format == FORMAT_PROTOBUF) {
        put_protobuf_family(stream->view, family, stream->now, out);
        stream->series = family->n_series;
    } else
        continue_text_family(stream, family, enough, out);

    if (stream->series == family->n_series) {
        stream->family++;
        stream->series = 0;
    }
}

void metric_stream_next(MetricStream *stream, size_t wanted, Buffer *out) {
    size_t enough = out->length + MIN(wanted, SIZE_MAX - out->length);
    size_t n_families = stream->view->layout.header.n_families;

    while (stream->family < n_families && out->length < enough)
        continue_family(stream, enough, out);
    if (stream->family < n_families || stream->at_end)
        return;
    if (stream->format == FORMAT_OPENMETRICS)
        buffer_puts(out, "# EOF\n");
    stream->at_end = true;
}

void metric_stream_done(MetricStream *stream) {
    view_unref(TAKE_PTR(stream->view));
    strings_done(&stream->sections);
}
