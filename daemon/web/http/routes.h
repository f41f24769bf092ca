/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/http/link.h"
#include "web/http/reply.h"

/* Returns what to ask the sampler for before the request is answered, or N_TOPICS if nothing. */
Topic route_topic(const Request *request);

/* Whether the request needs no credentials, as health and readiness checks do not. */
bool route_is_public(const Request *request);
enum MHD_Result route_answer(const Request *request, Link *link);
