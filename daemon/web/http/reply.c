/* SPDX-License-Identifier: MIT */
#include "web/http/reply.h"

#include "base/json.h"

#define PIECE_SIZE ((size_t)32 << 10)
#define CONTENT_POLICY                                                                             \
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for "      \
    "'script'"

static bool add_header(struct MHD_Response *response, const char *name, const char *value) {
    return mhd.MHD_add_response_header(response, name, value) == MHD_YES;
}

/* Adds the headers, and takes ownership of the response. NULL closes the connection. */
static enum MHD_Result queue(const Request *request, unsigned status, const char *type,
                             struct MHD_Response *response, bool gzipped) {
    if (!response)
        return MHD_NO;

    bool complete = add_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type) &&
                    add_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store") &&
                    add_header(response, "X-Content-Type-Options", "nosniff");
    if (startswith(type, "text/html"))
        complete &= add_header(response, "Content-Security-Policy", CONTENT_POLICY);
    if (gzipped)
        complete &= add_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        complete &= add_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (request->challenge)
        complete &= add_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, request->challenge);
    if (request->last)
        complete &= add_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    enum MHD_Result result =
        complete ? mhd.MHD_queue_response(request->connection, status, response) : MHD_NO;
    mhd.MHD_destroy_response(response);
    return result;
}

static void release_body(void *body) {
    body_unref(body);
}

static struct MHD_Response *response_of(Body *body) {
    struct MHD_Response *response =
        body ? mhd.MHD_create_response_from_buffer_with_free_callback_cls(body->length, body->data,
                                                                          release_body, body)
             : NULL;

    if (response)
        body_ref(body);
    return response;
}

enum MHD_Result reply_body(const Request *request, const char *type, Body *body, bool gzipped) {
    if (!body)
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
    return queue(request, MHD_HTTP_OK, type, response_of(body), gzipped);
}

enum MHD_Result reply_static(const Request *request, const char *type, const char *text) {
    return queue(
        request, MHD_HTTP_OK, type,
        mhd.MHD_create_response_from_iovec(&(struct MHD_IoVec){text, strlen(text)}, 1, NULL, NULL),
        false);
}

/* An answer that is rendered as fast as its client reads it. One of the streams has a view. */
typedef struct Streaming {
    CounterStream counters;
    MetricStream metrics;
    Buffer piece;
    size_t sent;
} Streaming;

static ssize_t read_piece(void *userdata, uint64_t position, char *out, size_t size) {
    Streaming *streaming = userdata;
    Buffer *piece = &streaming->piece;

    if (streaming->sent == piece->length) {
        streaming->sent = piece->length = 0;
        if (streaming->metrics.view)
            metric_stream_next(&streaming->metrics, size, piece);
        else
            counter_stream_next(&streaming->counters, size, piece);
    }
    if (piece->failed)
        return MHD_CONTENT_READER_END_WITH_ERROR;
    if (piece->length == 0)
        return MHD_CONTENT_READER_END_OF_STREAM;
    size = MIN(size, piece->length - streaming->sent);
    memcpy(out, piece->data + streaming->sent, size);
    streaming->sent += size;
    return (ssize_t)size;
}

static void streaming_free(void *userdata) {
    Streaming *streaming = userdata;

    counter_stream_done(&streaming->counters);
    metric_stream_done(&streaming->metrics);
    buffer_done(&streaming->piece);
    free(streaming);
}

/* Takes ownership of the streaming. */
static enum MHD_Result reply_streaming(const Request *request, const char *type,
                                       Streaming *streaming) {
    struct MHD_Response *response = mhd.MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, PIECE_SIZE, read_piece, streaming, streaming_free);
    if (!response)
        streaming_free(streaming);

    /* libmicrohttpd 0.9.75 sends a last chunk even for HEAD, which would spoil the next answer. */
    Request copy = *request;
    copy.last |= streq(request->method, MHD_HTTP_METHOD_HEAD);
    return queue(&copy, MHD_HTTP_OK, type, response, false);
}

enum MHD_Result reply_counters(const Request *request, CounterStream *stream) {
    Streaming *streaming = malloc(sizeof(Streaming));

    if (!streaming)
        return MHD_NO;
    *streaming = (Streaming){.counters = TAKE_STRUCT(*stream)};
    return reply_streaming(request, TYPE_JSON, streaming);
}

enum MHD_Result reply_metrics(const Request *request, MetricStream *stream) {
    Streaming *streaming = malloc(sizeof(Streaming));

    if (!streaming)
        return MHD_NO;
    *streaming = (Streaming){.metrics = TAKE_STRUCT(*stream)};
    return reply_streaming(request, format_content_type(streaming->metrics.format), streaming);
}

enum MHD_Result reply_error(const Request *request, unsigned status, const char *format, ...) {
    bool as_json = startswith(request->path, "/api/");
    AUTO_BUFFER Buffer text = {0};
    char message[512];

    FORMAT_ARGUMENTS(message, format);
    if (as_json)
        json_write(json_pack("{so}", "error", json_text(message)), &text);
    else
        buffer_puts(&text, message);
    buffer_putc(&text, '\n');
    CLEANUP(body_unrefp) Body *body = body_from_buffer(&text);
    return queue(request, status, as_json ? TYPE_JSON : TYPE_TEXT, response_of(body), false);
}
