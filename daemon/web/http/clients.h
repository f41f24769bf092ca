/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/queue.h>

#include "base/duration.h"

/* The open connections, and which of them to drop. A newcomer is never turned away: it takes the
 * place of the oldest of the commonest standing, so that a crowd that stays cannot keep a scraper
 * out. */

#define CLIENTS_MAX 512U

typedef enum Standing {
    STANDING_NEW,    /* none of its requests has been admitted */
    STANDING_IDLE,   /* the next request may be arriving */
    STANDING_SERVED, /* an answer is on its way */
    N_STANDINGS,
    STANDING_DROPPED = N_STANDINGS,
} Standing;

typedef struct Client {
    int fd;
    Standing standing;
    usec_t since;
    TAILQ_ENTRY(Client) link;

    /* See handshakes.h. */
    struct MHD_Connection *connection;
    struct Handshakes *handshakes;
    struct sd_event_source *parked;
    bool handshaken;
} Client;

typedef struct Clients {
    TAILQ_HEAD(, Client) lists[N_STANDINGS]; /* the oldest first */
    size_t n[N_STANDINGS];
    size_t capacity;
} Clients;

/* Dropped connections stay open for a moment, so it takes descriptors for twice the capacity. */
void clients_init(Clients *clients);

/* NULL when memory runs out; the connection is then dropped. */
Client *clients_add(Clients *clients, int fd, struct MHD_Connection *connection);
/* These take NULL. */
void clients_remove(Clients *clients, Client *client);
void clients_set_standing(Clients *clients, Client *client, Standing standing);

/* Drops those whose time is up, and one if answers hold too much memory. Returns when to call
 * again. */
usec_t clients_tidy(Clients *clients, usec_t now);
/* False while answers pile up faster than they can be dropped. */
bool clients_have_room_for_answer(const Clients *clients);
