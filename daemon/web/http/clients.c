/* SPDX-License-Identifier: MIT */
#include "web/http/clients.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/file.h"
#include "web/http/body.h"
#include "web/render/view.h"

#define OTHER_DESCRIPTORS 64
#define ANSWERS_MAX_BYTES ((size_t)64 << 20)
/* However large they are. */
#define ANSWERS_ALWAYS_ALLOWED ((size_t)4)
/* What the kernel keeps for a client that does not read. */
#define UNSENT_MAX_BYTES (256 << 10)

/* Idle ones stay for longer than scrape intervals are, so that scrapers keep their connections. */
static const usec_t patience[N_STANDINGS] = {
    [STANDING_NEW] = 10 * SECOND, [STANDING_IDLE] = 5 * MINUTE, [STANDING_SERVED] = MINUTE};

void clients_init(Clients *clients) {
    size_t limit = raise_descriptor_limit(), spare = limit - MIN(limit / 2, OTHER_DESCRIPTORS);

    *clients = (Clients){.capacity = MIN(spare / 2, CLIENTS_MAX)};
    FOREACH(list, clients->lists, N_STANDINGS)
        TAILQ_INIT(list);
}

static void enter(Clients *clients, Client *client, Standing standing) {
    client->standing = standing;
    client->since = now_usec();
    TAILQ_INSERT_TAIL(&clients->lists[standing], client, link);
    clients->n[standing]++;
}

static bool leave(Clients *clients, Client *client) {
    if (!client || client->standing == STANDING_DROPPED)
        return false;
    TAILQ_REMOVE(&clients->lists[client->standing], client, link);
    clients->n[TAKE(client->standing, STANDING_DROPPED)]--;
    return true;
}

/* libmicrohttpd sees the hang-up, and closes it. Without lingering, unsent data go with it. */
static void hang_up(int fd) {
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                     sizeof(struct linger));
    (void)shutdown(fd, SHUT_RDWR);
}

static void drop_oldest(Clients *clients, Standing standing) {
    Client *client = TAILQ_FIRST(&clients->lists[standing]);

    if (leave(clients, client))
        hang_up(client->fd);
}

Client *clients_add(Clients *clients, int fd, struct MHD_Connection *connection) {
    Client *client = malloc(sizeof(Client));
    Standing commonest = STANDING_NEW;
    size_t n = 0;

    if (!client) {
        hang_up(fd);
        return NULL;
    }
    for (Standing standing = STANDING_NEW; standing < N_STANDINGS; standing++) {
        n += clients->n[standing];
        commonest = clients->n[standing] > clients->n[commonest] ? standing : commonest;
    }
    if (n >= clients->capacity)
        drop_oldest(clients, commonest);

    (void)setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_MAX_BYTES}, sizeof(int));
    *client = (Client){fd, .connection = connection};
    enter(clients, client, STANDING_NEW);
    return client;
}

void clients_remove(Clients *clients, Client *client) {
    leave(clients, client);
    free(client);
}

void clients_set_standing(Clients *clients, Client *client, Standing standing) {
    if (leave(clients, client))
        enter(clients, client, standing);
}

static bool answers_exceed(const Clients *clients, size_t factor) {
    return clients->n[STANDING_SERVED] > factor * ANSWERS_ALWAYS_ALLOWED &&
           bytes_in_bodies() + bytes_in_views() > factor * ANSWERS_MAX_BYTES;
}

usec_t clients_tidy(Clients *clients, usec_t now) {
    usec_t when = NEVER;

    if (answers_exceed(clients, 1))
        drop_oldest(clients, STANDING_SERVED);
    for (Standing standing = STANDING_NEW; standing < N_STANDINGS; standing++) {
        const Client *oldest;
        while ((oldest = TAILQ_FIRST(&clients->lists[standing])) &&
               now >= oldest->since + patience[standing])
            drop_oldest(clients, standing);
        if (oldest)
            when = MIN(when, oldest->since + patience[standing]);
    }
    return when;
}

bool clients_have_room_for_answer(const Clients *clients) {
    return !answers_exceed(clients, 2);
}
