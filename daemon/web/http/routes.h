/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/http/renderer.h"
#include "web/http/reply.h"

/* Returns what to ask the sampler for before the request is answered, or N_TOPICS if nothing. */
Topic route_topic(const Request *request);

/* Whether the request needs no credentials, as health and readiness checks do not. */
bool route_is_public(const Request *request);
/* Fills in the order of a request for /metrics, and returns whether that is the renderer's work. */
bool route_needs_renderer(const Request *request, const View *view, Order *order);
/* The order is as the function above and the renderer have left it. */
enum MHD_Result route_answer(const Request *request, const Link *link, Order *order);
