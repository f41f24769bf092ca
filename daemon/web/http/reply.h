/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/http/body.h"
#include "web/http/mhd.h"
#include "web/render/counters.h"
#include "web/render/formats.h"

/* Queues the answer to a request. */

#define TYPE_JSON "application/json"
#define TYPE_TEXT "text/plain; charset=utf-8"

typedef struct Request {
    struct MHD_Connection *connection;
    const char *method, *path, *version;
    bool last;             /* close the connection after the answer */
    const char *challenge; /* the value of WWW-Authenticate, or NULL */
} Request;

/* Returns NULL if the request has no such header. */
static inline const char *request_header(const Request *request, const char *name) {
    return mhd.MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static inline bool request_only_reads(const Request *request) {
    return streq(request->method, MHD_HTTP_METHOD_GET) ||
           streq(request->method, MHD_HTTP_METHOD_HEAD);
}

/* Takes its own reference to the body. A NULL body means that memory ran out, and gives a 503. */
enum MHD_Result reply_body(const Request *request, const char *type, Body *body, bool gzipped);
enum MHD_Result reply_static(const Request *request, const char *type, const char *text);
/* Both take ownership of the stream's contents, and leave it zeroed. */
enum MHD_Result reply_counters(const Request *request, CounterStream *stream);
enum MHD_Result reply_metrics(const Request *request, MetricStream *stream);
/* The message is sent as JSON for paths under /api/, and otherwise as text. */
enum MHD_Result reply_error(const Request *request, unsigned status, const char *format, ...)
    PRINTF(3);
