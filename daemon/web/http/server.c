/* SPDX-License-Identifier: MIT */
#include "web/http/server.h"

#include <poll.h>

#include "base/loop.h"
#include "config/tls.h"
#include "web/http/clients.h"
#include "web/http/guard.h"
#include "web/http/routes.h"

/* The memory of one connection, for the request line and the request's and answer's headers. */
#define CONNECTION_BYTES ((size_t)32 << 10)
#define TLS_PRIORITIES                                                                            \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-DHE-RSA:-AES-128-CBC:-AES-256-CBC:%SERVER_" \
    "PRECEDENCE"
#define ACCEPTS_PER_PASS 32
#define RUNS_PER_PASS 4
#define RETIREMENT_TIMEOUT (500 * MSEC)

/* A process has one. */
static struct {
    sd_event *loop;
    Guard guard;
    Clients clients;
    bool has_tls;
    usec_t timer_due;
    Link link;
    Renderer renderer;
    struct MHD_Daemon *http;
    sd_event_source *activity, *timer;
    Descriptors listeners;
    sd_event_source *acceptors[LISTENERS_MAX];
    size_t n_exchanges;
    usec_t retire_by; /* 0 unless it is retiring */
} server;

/* One request, from its headers to the end of its answer. */
typedef struct Exchange {
    Waiter waiter;
    struct MHD_Connection *connection;
    Attempt attempt;
    Order order;
    bool asked_sampler, asked_renderer;
} Exchange;

static void run(void);

/* GnuTLS describes a session only once its handshake is over. */
static bool is_handshake_done(const Client *client) {
    const union MHD_ConnectionInfo *info =
        mhd.MHD_get_connection_info(client->connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    AUTO_FREE char *description = info ? tls.gnutls_session_get_desc(info->tls_session) : NULL;

    return !info || description;
}

static int on_parked_ready(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Client *client = userdata;

    client->parked = sd_event_source_disable_unref(source);
    mhd.MHD_resume_connection(client->connection);
    run();
    return 0;
}

/* libmicrohttpd 0.9.75 asks to be run without pause for as long as a TLS handshake waits for its
 * peer. To avoid spinning, this suspends such connections until their socket is ready. */
static void park_waiting_handshakes(void) {
    TAILQ_EACH(client, &server.clients.lists[CLIENT_NEW], link) {
        struct pollfd socket = {client->fd, POLLIN | POLLOUT};

        if (client->parked || client->handshake_done)
            continue;
        client->handshake_done = is_handshake_done(client);
        if (client->handshake_done || poll(&socket, 1, 0) < 0 || socket.revents & ~POLLOUT)
            continue;
        /* If the socket is writable, the handshake must be waiting to read. */
        if (sd_event_add_io(server.loop, &client->parked, client->fd,
                            socket.revents ? EPOLLIN : EPOLLOUT, on_parked_ready, client) >= 0)
            mhd.MHD_suspend_connection(client->connection);
    }
}

/* What is kept for the next request anyway is not held by any client. */
static size_t answer_bytes(void) {
    return bytes_in_bodies + bytes_in_views - link_kept_bytes(&server.link) -
           renderer_kept_bytes(&server.renderer);
}

static void run(void) {
    MHD_UNSIGNED_LONG_LONG timeout = 0;

    /* libmicrohttpd needs several runs for one answer. Looping is cheaper than a timer for each. */
    for (int runs = 0; runs < RUNS_PER_PASS && timeout == 0; runs++) {
        if (runs == RUNS_PER_PASS - 1 && server.has_tls)
            park_waiting_handshakes();
        (void)mhd.MHD_run(server.http);
        if (mhd.MHD_get_timeout(server.http, &timeout) != MHD_YES)
            timeout = HOUR / MSEC;
    }

    usec_t now = now_usec(), when = clients_tidy(&server.clients, answer_bytes(), now);
    when = MIN(when, now + timeout * MSEC);
    if (server.retire_by != 0) {
        /* A connection that has only just been accepted has no exchange yet. */
        bool is_idle = server.n_exchanges == 0 && server.clients.n[CLIENT_NEW] == 0;

        if (is_idle || now >= server.retire_by)
            (void)sd_event_exit(server.loop, 0);
        when = MIN(when, server.retire_by);
    }
    /* Only move the timer earlier: firing too soon is cheaper than a reset for each request. */
    if (when < server.timer_due) {
        server.timer_due = when;
        timer_set(server.timer, when);
    }
}

static int on_activity(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    run();
    return 0;
}

static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    server.timer_due = NEVER;
    run();
    return 0;
}

static void resume(Waiter *waiter) {
    mhd.MHD_resume_connection(CONTAINER_OF(waiter, Exchange, waiter)->connection);
}

static void resume_attempt(Attempt *attempt) {
    resume(&CONTAINER_OF(attempt, Exchange, attempt)->waiter);
}

static void resume_order(Order *order) {
    resume(&CONTAINER_OF(order, Exchange, order)->waiter);
}

static Client *client_of(struct MHD_Connection *connection) {
    return mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
        ->socket_context;
}

static enum MHD_Result suspend(const Exchange *exchange) {
    mhd.MHD_suspend_connection(exchange->connection);
    return MHD_YES;
}

/* Authenticates the request, waits for the sampler and for the renderer, and answers. Each step but
 * the last may suspend the connection, and libmicrohttpd calls this again once it is resumed. */
static enum MHD_Result proceed(Exchange *exchange, const Request *request) {
    Attempt *attempt = &exchange->attempt;

    if (attempt->admission == ADMISSION_UNDECIDED)
        guard_check(&server.guard, request, attempt);
    if (attempt->admission == ADMISSION_UNDECIDED)
        return suspend(exchange);
    if (attempt->admission != ADMISSION_GRANTED)
        return guard_refuse(&server.guard, request, attempt->admission);

    /* A health check needs no credentials, so it does not earn the client a longer timeout. */
    Client *client = route_is_public(request) && !guard_admits_all(&server.guard)
                         ? NULL
                         : client_of(request->connection);
    clients_set_state(&server.clients, client, CLIENT_IDLE);
    if (exchange->waiter.topic != N_TOPICS && !exchange->asked_sampler) {
        exchange->asked_sampler = true;
        if (link_wait(&server.link, &exchange->waiter))
            return suspend(exchange);
    }
    if (!exchange->asked_renderer) {
        exchange->asked_renderer = true;
        if (route_needs_renderer(request, server.link.view, &exchange->order) &&
            renderer_wait(&server.renderer, &exchange->order))
            return suspend(exchange);
    }
    if (!route_is_public(request) && !clients_have_room_for_answer(&server.clients, answer_bytes()))
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "too many answers are waiting to be read; try again");
    clients_set_state(&server.clients, client, CLIENT_SERVED);
    return route_answer(request, &server.link, &exchange->order);
}

/* A proxy may send the whole URL, which a server has to accept (RFC 9112, section 3.2.2). */
static const char *path_of(const char *target) {
    static const char *const schemes[] = {"http://", "https://"};

    FOREACH(scheme, schemes, ELEMENTSOF(schemes))
        if (strncasecmp(target, *scheme, strlen(*scheme)) == 0) {
            const char *path = strchr(target + strlen(*scheme), '/');

            return path ? path : "/";
        }
    return target;
}

/* libmicrohttpd first calls this when the headers are in. Answering then ends keep-alive, so only
 * the methods that are refused, which may have a body, are answered in that call. */
static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection,
                                  const char *target, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state) {
    Request request = {connection, method, path_of(target), version, .last = server.retire_by != 0};
    Exchange *exchange = *state;

    if (!exchange) {
        exchange = malloc(sizeof(Exchange));
        if (!exchange)
            return MHD_NO;
        *state = exchange;
        *exchange = (Exchange){{.topic = route_topic(&request), .wake = resume},
                               connection,
                               {.decided = resume_attempt},
                               {.wake = resume_order}};
        if (route_is_public(&request))
            exchange->attempt.admission = ADMISSION_GRANTED;
        server.n_exchanges++;
        return request_only_reads(&request)
                   ? MHD_YES
                   : route_answer(&request, &server.link, &exchange->order);
    }
    if (*upload_size == 0)
        return proceed(exchange, &request);
    *upload_size = 0; /* discards this part of the body */
    return MHD_YES;
}

static void on_completed(void *userdata, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code) {
    Client *client = client_of(connection);

    if (client && client->state == CLIENT_SERVED)
        clients_set_state(&server.clients, client, CLIENT_IDLE);
    if (!*state)
        return;
    assert(server.n_exchanges > 0);
    server.n_exchanges--;
    order_done(&((Exchange *)*state)->order);
    free(TAKE_PTR(*state));
}

static void on_client(void *userdata, struct MHD_Connection *connection, void **client,
                      enum MHD_ConnectionNotificationCode code) {
    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = clients_add(
            &server.clients,
            mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            connection);
    else
        clients_remove(&server.clients, TAKE_PTR(*client));
}

static void accept_some(int listener) {
    for (int i = 0; i < ACCEPTS_PER_PASS; i++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof(peer);

        int fd = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return;
        (void)mhd.MHD_add_connection(server.http, fd, (struct sockaddr *)&peer, length);
    }
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    accept_some(fd);
    run();
    return 0;
}

static void stop_listening(void) {
    FOREACH(acceptor, server.acceptors, LISTENERS_MAX)
        *acceptor = sd_event_source_unref(*acceptor);
    descriptors_close(&server.listeners);
}

static void on_listeners(Descriptors *descriptors) {
    if (server.retire_by != 0)
        return;
    /* Accept the clients that are queued at the old sockets before those are closed. */
    FOREACH(listener, server.listeners.fds, server.listeners.n)
        accept_some(*listener);
    stop_listening();
    server.listeners = TAKE_STRUCT(*descriptors);
    for (size_t i = 0; i < server.listeners.n; i++)
        if (sd_event_add_io(server.loop, &server.acceptors[i], server.listeners.fds[i], EPOLLIN,
                            on_connection, NULL) < 0)
            (void)sd_event_exit(server.loop, EXIT_FAILURE);
    run();
}

static void on_retire(void) {
    stop_listening();
    server.retire_by = now_usec() + RETIREMENT_TIMEOUT;
    run();
}

static struct MHD_Daemon *start_http(const Secrets *secrets) {
    char *const *texts = secrets->texts, priorities[] = TLS_PRIORITIES;
    struct MHD_OptionItem tls_options[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, texts[SECRET_CERT]},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, texts[SECRET_KEY]},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, priorities},
        {texts[SECRET_CLIENT_CA] ? MHD_OPTION_HTTPS_MEM_TRUST : MHD_OPTION_END, 0,
         texts[SECRET_CLIENT_CA]},
        {MHD_OPTION_END},
    };
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME;

    if (texts[SECRET_CERT])
        flags |= MHD_USE_TLS;
    else
        tls_options[0].option = MHD_OPTION_END;
    return mhd.MHD_start_daemon(flags, 0, NULL, NULL, on_request, NULL, MHD_OPTION_NOTIFY_COMPLETED,
                                on_completed, NULL, MHD_OPTION_NOTIFY_CONNECTION, on_client, NULL,
                                MHD_OPTION_CONNECTION_LIMIT, 2 * (unsigned)server.clients.capacity,
                                MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES,
                                MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
}

int server_start(sd_event *loop, int channel, const Secrets *secrets) {
    server.loop = loop;
    server.has_tls = secrets->texts[SECRET_CERT];
    server.timer_due = NEVER;
    server.link = (Link){on_listeners, on_retire, run, channel};
    server.renderer = (Renderer){&server.link, run};
    clients_init(&server.clients);
    int r = guard_init(&server.guard, loop, secrets, run);
    if (r < 0)
        return r;
    server.http = start_http(secrets);
    if (!server.http)
        return -EIO;

    r = sd_event_add_io(loop, &server.activity,
                        mhd.MHD_get_daemon_info(server.http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                        EPOLLIN, on_activity, NULL);
    if (r >= 0)
        r = timer_new(loop, on_timer, NULL, &server.timer);
    if (r >= 0)
        r = renderer_start(&server.renderer, loop);
    return r < 0 ? r : link_start(&server.link, loop);
}
