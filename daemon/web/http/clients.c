/* SPDX-License-Identifier: MIT */
#include "web/http/clients.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/log.h"

#define OTHER_DESCRIPTORS 64
#define ANSWERS_MAX_BYTES ((size_t)64 << 20)
/* This many answers may be in flight however large they are. */
#define ANSWERS_ALWAYS_ALLOWED ((size_t)4)
#define WARNING_INTERVAL (10 * MINUTE)
/* The most that the kernel buffers for a client that does not read. */
#define UNSENT_MAX_BYTES (256 << 10)

/* The idle timeout is longer than scrape intervals are, so that scrapers keep their connections. */
static const usec_t timeouts[N_CLIENT_STATES] = {
    [CLIENT_NEW] = 10 * SECOND, [CLIENT_IDLE] = 5 * MINUTE, [CLIENT_SERVED] = MINUTE};

void clients_init(Clients *clients) {
    size_t limit = raise_descriptor_limit(), spare = limit - MIN(limit / 2, OTHER_DESCRIPTORS);

    *clients = (Clients){.capacity = MIN(spare / 2, CLIENTS_MAX)};
    FOREACH(list, clients->lists, N_CLIENT_STATES)
        TAILQ_INIT(list);
}

static void enlist(Clients *clients, Client *client) {
    client->since = now_usec();
    TAILQ_INSERT_TAIL(&clients->lists[client->state], client, link);
    clients->n[client->state]++;
}

/* The only place where a client's state changes. It also restarts the client's timeout. */
void clients_set_state(Clients *clients, Client *client, ClientState state) {
    if (!client || client->state == CLIENT_DROPPED)
        return;
    assert(clients->n[client->state] > 0);
    TAILQ_REMOVE(&clients->lists[client->state], client, link);
    clients->n[client->state]--;

    client->state = state;
    if (state != CLIENT_DROPPED)
        enlist(clients, client);
}

/* libmicrohttpd notices the shutdown and closes the socket. A linger time of 0 makes the kernel
 * discard unsent data then. */
static void hang_up(int fd) {
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                     sizeof(struct linger));
    (void)shutdown(fd, SHUT_RDWR);
}

static void drop_oldest(Clients *clients, ClientState state) {
    Client *client = TAILQ_FIRST(&clients->lists[state]);

    if (!client)
        return;
    clients_set_state(clients, client, CLIENT_DROPPED);
    hang_up(client->fd);
}

Client *clients_add(Clients *clients, int fd, struct MHD_Connection *connection) {
    Client *client = malloc(sizeof(Client));
    ClientState commonest = CLIENT_NEW;
    size_t n = 0;

    if (!client) {
        hang_up(fd);
        return NULL;
    }
    for (ClientState state = CLIENT_NEW; state < N_CLIENT_STATES; state++) {
        n += clients->n[state];
        commonest = clients->n[state] > clients->n[commonest] ? state : commonest;
    }
    if (n >= clients->capacity)
        drop_oldest(clients, commonest);

    (void)setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_MAX_BYTES}, sizeof(int));
    *client = (Client){fd, CLIENT_NEW, .connection = connection};
    enlist(clients, client);
    return client;
}

void clients_remove(Clients *clients, Client *client) {
    clients_set_state(clients, client, CLIENT_DROPPED);
    free(client);
}

static bool answers_exceed(const Clients *clients, size_t answer_bytes, size_t factor) {
    return clients->n[CLIENT_SERVED] > factor * ANSWERS_ALWAYS_ALLOWED &&
           answer_bytes > factor * ANSWERS_MAX_BYTES;
}

static void drop_oldest_answer(Clients *clients, usec_t now) {
    if (now >= clients->next_warning) {
        clients->next_warning = now + WARNING_INTERVAL;
        log_warning("Answers that clients have not read take over %zu MiB, so the oldest are cut "
                    "off. Remedy: find the clients that are slow, or have them ask for gzip.",
                    ANSWERS_MAX_BYTES >> 20);
    }
    drop_oldest(clients, CLIENT_SERVED);
}

usec_t clients_tidy(Clients *clients, size_t answer_bytes, usec_t now) {
    usec_t when = NEVER;

    if (answers_exceed(clients, answer_bytes, 1))
        drop_oldest_answer(clients, now);
    for (ClientState state = CLIENT_NEW; state < N_CLIENT_STATES; state++) {
        const Client *oldest = TAILQ_FIRST(&clients->lists[state]);

        while (oldest && now >= oldest->since + timeouts[state]) {
            drop_oldest(clients, state);
            oldest = TAILQ_FIRST(&clients->lists[state]);
        }
        if (oldest)
            when = MIN(when, oldest->since + timeouts[state]);
    }
    return when;
}

bool clients_have_room_for_answer(const Clients *clients, size_t answer_bytes) {
    return !answers_exceed(clients, answer_bytes, 2);
}
