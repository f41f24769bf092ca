/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/http/link.h"
#include "web/render/formats.h"

/* Makes whole bodies of /metrics, one at a time and in slices, so that other requests are answered
 * in between. Each piece of text goes straight into the compressor. A body is of the link's latest
 * view, and serves all the orders that ask for the same. */

/* Start from the first four members. */
typedef struct Order Order;
struct Order {
    Format format;
    bool gzip;
    Strings sections;
    void (*wake)(Order *order);

    uint64_t view_number; /* the link's, when it was placed */
    Body *body;           /* the result; NULL if there was no view, or no memory */
    bool failed;          /* there was no memory for the sections */
    TAILQ_ENTRY(Order) entry;
};

/* Not while it waits. */
void order_done(Order *order);

/* A body of all sections. */
typedef struct KeptBody {
    Body *body;
    uint64_t view_number;
    usec_t made_at;
} KeptBody;

/* Start from the link and the hook. It is never freed. */
typedef struct Renderer {
    const Link *link;
    void (*on_woken)(void); /* after a row of orders have been woken */

    sd_event_source *timer;
    TAILQ_HEAD(, Order) orders; /* the first is being worked on */
    MetricStream stream;        /* has no view between two orders */
    uint64_t view_number;       /* of that view */
    Buffer piece, output;
    KeptBody kept[N_FORMATS][2];
} Renderer;

int renderer_start(Renderer *renderer, sd_event *loop);

/* False if the order has its result at once; else it is woken later, and must stay. */
bool renderer_wait(Renderer *renderer, Order *order);

/* The memory of the bodies that it would have even if every client had its answer. */
size_t renderer_kept_bytes(const Renderer *renderer);
