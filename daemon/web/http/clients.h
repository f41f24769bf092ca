/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/duration.h"

/* The open connections, and which of them to drop. A new connection is never refused. At the limit
 * it replaces the oldest client in the most common state, so that a crowd of clients that hold
 * their connections open cannot keep a scraper out. */

#define CLIENTS_MAX 512U

typedef enum ClientState {
    CLIENT_NEW,    /* none of its requests has been admitted */
    CLIENT_IDLE,   /* the next request may be arriving */
    CLIENT_SERVED, /* an answer is on its way */
    N_CLIENT_STATES,
    CLIENT_DROPPED = N_CLIENT_STATES,
} ClientState;

typedef struct Client {
    int fd;
    ClientState state;
    usec_t since; /* when it entered its state */
    TAILQ_ENTRY(Client) link;

    /* For park_waiting_handshakes() in server.c. */
    struct MHD_Connection *connection;
    struct sd_event_source *parked; /* set while the connection is suspended in its handshake */
    bool handshake_done;
} Client;

typedef struct Clients {
    TAILQ_HEAD(, Client) lists[N_CLIENT_STATES]; /* the oldest first */
    size_t n[N_CLIENT_STATES];
    size_t capacity;
    usec_t next_warning;
} Clients;

/* Sets the capacity to half of the free descriptors: dropped connections stay open a moment. */
void clients_init(Clients *clients);

/* Returns NULL when memory runs out, and then drops the connection. */
Client *clients_add(Clients *clients, int fd, struct MHD_Connection *connection);
/* Both accept a NULL client. A dropped client stays dropped until it is removed and freed. */
void clients_remove(Clients *clients, Client *client);
void clients_set_state(Clients *clients, Client *client, ClientState state);

/* In these two, `answer_bytes` is the memory that would be freed if every client had its answer. */

/* Drops the clients that have timed out, and one more if unread answers hold too much memory.
 * Returns the time at which to call it again. */
usec_t clients_tidy(Clients *clients, size_t answer_bytes, usec_t now);
/* False while answers pile up faster than they can be dropped. */
bool clients_have_room_for_answer(const Clients *clients, size_t answer_bytes);
