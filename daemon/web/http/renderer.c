/* SPDX-License-Identifier: MIT */
#include "web/http/renderer.h"

#include "base/loop.h"
#include "web/http/gzip.h"

/* A piece stays in the processor's cache from its rendering to its compression. */
#define PIECE_SIZE ((size_t)64 << 10)
/* One slice takes about a millisecond. */
#define SLICE_SIZE ((size_t)1 << 20)
/* A body holds the samples' age, which goes on while the sampler is silent. */
#define BODY_LIFETIME (100 * MSEC)

void order_done(Order *order) {
    strings_done(&order->sections);
    body_unref(TAKE_PTR(order->body));
}

static bool ask_for_the_same(const Order *a, const Order *b) {
    if (a->format != b->format || a->gzip != b->gzip || a->sections.n != b->sections.n)
        return false;
    for (size_t i = 0; i < a->sections.n; i++)
        if (!streq(a->sections.items[i], b->sections.items[i]))
            return false;
    return true;
}

static void forget_old_bodies(Renderer *renderer, usec_t now) {
    FOREACH(of_format, renderer->kept, N_FORMATS)
        FOREACH(kept, *of_format, 2)
            if (kept->view_number != renderer->link->view_number ||
                now > kept->made_at + BODY_LIFETIME)
                body_unref(TAKE_PTR(kept->body));
}

static void begin(Renderer *renderer, const Order *order) {
    renderer->stream =
        (MetricStream){view_ref(renderer->link->view), order->format, .now = now_usec()};
    renderer->view_number = renderer->link->view_number;
    FOREACH(section, order->sections.items, order->sections.n)
        renderer->output.failed |= strings_add(&renderer->stream.sections, *section) < 0;
    if (order->gzip)
        gzip_begin();
}

/* Returns whether the first order's body is complete, or has failed. */
static bool render_slice(Renderer *renderer) {
    const Order *order = TAILQ_FIRST(&renderer->orders);
    MetricStream *stream = &renderer->stream;
    Buffer *piece = &renderer->piece, *output = &renderer->output;

    if (!stream->view && !renderer->link->view)
        return true;
    if (!stream->view)
        begin(renderer, order);
    if (!order->gzip)
        metric_stream_next(stream, SLICE_SIZE, output);
    for (size_t size = 0; order->gzip && size < SLICE_SIZE && !stream->at_end && !output->failed;
         size += piece->length) {
        piece->length = 0;
        metric_stream_next(stream, PIECE_SIZE, piece);
        gzip_add(piece, stream->at_end, output);
    }
    return stream->at_end || output->failed;
}

/* Takes the first order off the list, with its result. The others that it serves are woken. */
static Order *finish(Renderer *renderer) {
    Order *first = TAILQ_FIRST(&renderer->orders);

    TAILQ_REMOVE(&renderer->orders, first, entry);
    first->body = renderer->stream.view ? body_from_buffer(&renderer->output) : NULL;
    if (first->body && first->sections.n == 0) {
        KeptBody *kept = &renderer->kept[first->format][first->gzip];

        body_unref(kept->body);
        *kept = (KeptBody){body_ref(first->body), renderer->view_number, renderer->stream.now};
    }
    TAILQ_EACH_SAFE(order, &renderer->orders, entry) {
        if (!first->body || order->view_number > renderer->view_number ||
            !ask_for_the_same(order, first))
            continue;
        TAILQ_REMOVE(&renderer->orders, order, entry);
        order->body = body_ref(first->body);
        order->wake(order);
    }
    metric_stream_done(&renderer->stream);
    buffer_done(&renderer->output);
    if (renderer->piece.failed || renderer->piece.capacity > 2 * PIECE_SIZE)
        buffer_done(&renderer->piece);
    return first;
}

/* A timer takes turns with the loop's other sources, which a deferred source would starve. */
static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    Renderer *renderer = userdata;
    bool has_work = !TAILQ_EMPTY(&renderer->orders);
    Order *order = has_work && render_slice(renderer) ? finish(renderer) : NULL;

    /* Only large bodies are made here, and the next scrape may be a long way off. */
    if (!has_work)
        forget_old_bodies(renderer, now_usec());
    else
        timer_set(timer, TAILQ_EMPTY(&renderer->orders) ? now_usec() + BODY_LIFETIME + 1 : 0);
    if (order) {
        order->wake(order);
        renderer->on_woken();
    }
    return 0;
}

int renderer_start(Renderer *renderer, sd_event *loop) {
    TAILQ_INIT(&renderer->orders);
    return timer_new(loop, on_timer, renderer, &renderer->timer);
}

bool renderer_wait(Renderer *renderer, Order *order) {
    const KeptBody *kept = &renderer->kept[order->format][order->gzip];

    forget_old_bodies(renderer, now_usec());
    if (kept->body && order->sections.n == 0) {
        order->body = body_ref(kept->body);
        return false;
    }
    order->view_number = renderer->link->view_number;
    TAILQ_INSERT_TAIL(&renderer->orders, order, entry);
    if (TAILQ_FIRST(&renderer->orders) != order)
        return true;
    /* Most bodies are small, and are not worth a further pass of the loop. */
    if (view_is_small(renderer->link->view) && render_slice(renderer)) {
        (void)finish(renderer);
        return false;
    }
    timer_set(renderer->timer, 0);
    return true;
}

size_t renderer_kept_bytes(const Renderer *renderer) {
    size_t bytes = 0;

    FOREACH(of_format, renderer->kept, N_FORMATS)
        FOREACH(kept, *of_format, 2)
            bytes += kept->body ? kept->body->length : 0;
    return bytes;
}
