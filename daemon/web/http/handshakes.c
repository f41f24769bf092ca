/* SPDX-License-Identifier: MIT */
#include "web/http/handshakes.h"

#include <poll.h>

#include "config/tls.h"
#include "web/http/mhd.h"

/* GnuTLS describes a session only once its handshake is over. */
static bool is_handshaking(Client *client) {
    const union MHD_ConnectionInfo *info =
        mhd.MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    AUTO_FREE char *description = info ? tls.gnutls_session_get_desc(info->tls_session) : NULL;

    client->handshaken = !info || description;
    return !client->handshaken;
}

static int on_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Client *client = userdata;
    const Handshakes *handshakes = client->handshakes;

    client->parked = sd_event_source_disable_unref(source);
    mhd.MHD_resume_connection(client->connection);
    handshakes->woken(handshakes->userdata);
    return 0;
}

void park_waiting_handshakes(Handshakes *handshakes, const Clients *clients) {
    Client *client;

    TAILQ_FOREACH(client, &clients->lists[STANDING_NEW], link) {
        struct pollfd socket = {client->fd, POLLIN | POLLOUT};

        if (client->parked || client->handshaken || !is_handshaking(client) ||
            poll(&socket, 1, 0) < 0 || socket.revents & ~POLLOUT)
            continue;
        client->handshakes = handshakes;
        if (sd_event_add_io(handshakes->loop, &client->parked, client->fd,
                            socket.revents ? EPOLLIN : EPOLLOUT, on_ready, client) >= 0)
            mhd.MHD_suspend_connection(client->connection);
    }
}
