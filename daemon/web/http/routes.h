/* SPDX-License-Identifier: MIT */
#pragma once

#include "web/http/link.h"
#include "web/http/reply.h"

/* What the sampler has to be asked before the request can be answered; N_TOPICS if nothing. */
Topic route_topic(const Request *request);

/* Whether it needs no credentials: a probe. */
bool route_is_public(const Request *request);
enum MHD_Result route_answer(const Request *request, Link *link);
