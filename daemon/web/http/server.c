/* SPDX-License-Identifier: MIT */
#include "web/http/server.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/timer.h"
#include "web/http/clients.h"
#include "web/http/guard.h"
#include "web/http/handshakes.h"
#include "web/http/routes.h"

/* For a request's line and headers, and an answer's headers. */
#define CONNECTION_BYTES ((size_t)32 << 10)
#define TLS_PRIORITIES                                                                            \
    "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2:-RSA:-DHE-RSA:-AES-128-CBC:-AES-256-CBC:%SERVER_" \
    "PRECEDENCE"
#define ACCEPTS_PER_PASS 32
#define RUNS_PER_PASS 4
#define RETIREMENT_TIMEOUT (500 * MSEC)

typedef struct Server {
    sd_event *loop;
    Guard guard;
    Clients clients;
    Handshakes handshakes; /* without a loop if there is no TLS */
    usec_t timer_due;
    Link *link;
    struct MHD_Daemon *http;
    sd_event_source *activity, *timer;
    Descriptors listeners;
    sd_event_source *acceptors[LISTENERS_MAX];
    size_t n_exchanges;
    usec_t retire_by; /* 0 unless it is retiring */
} Server;

/* One request, from its headers to the end of its answer. */
typedef struct Exchange {
    Waiter waiter;
    struct MHD_Connection *connection;
    Attempt attempt;
    bool has_waited;
} Exchange;

static void run(void *userdata) {
    Server *server = userdata;
    MHD_UNSIGNED_LONG_LONG timeout = 0;

    /* An answer takes it several runs in a row, and a timer between them would cost more. */
    for (int runs = 0; runs < RUNS_PER_PASS && timeout == 0; runs++) {
        if (runs == RUNS_PER_PASS - 1 && server->handshakes.loop)
            park_waiting_handshakes(&server->handshakes, &server->clients);
        (void)mhd.MHD_run(server->http);
        if (mhd.MHD_get_timeout(server->http, &timeout) != MHD_YES)
            timeout = HOUR / MSEC;
    }

    usec_t now = now_usec(), when = clients_tidy(&server->clients, now);
    when = MIN(when, now + timeout * MSEC);
    if (server->retire_by != 0) {
        if (server->n_exchanges == 0 || now >= server->retire_by)
            (void)sd_event_exit(server->loop, 0);
        when = MIN(when, server->retire_by);
    }
    /* One that fires early costs less than moving it with every request. */
    if (when < server->timer_due)
        timer_set(server->timer, server->timer_due = when);
}

static int on_activity(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    run(userdata);
    return 0;
}

static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    ((Server *)userdata)->timer_due = NEVER;
    run(userdata);
    return 0;
}

static void resume(Waiter *waiter) {
    mhd.MHD_resume_connection(CONTAINER_OF(waiter, Exchange, waiter)->connection);
}

static void resume_attempt(Attempt *attempt) {
    resume(&CONTAINER_OF(attempt, Exchange, attempt)->waiter);
}

static Client *client_of(struct MHD_Connection *connection) {
    return mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
        ->socket_context;
}

static enum MHD_Result suspend(const Exchange *exchange) {
    mhd.MHD_suspend_connection(exchange->connection);
    return MHD_YES;
}

/* Called again after each suspension. */
static enum MHD_Result proceed(Server *server, Exchange *exchange, const Request *request) {
    Attempt *attempt = &exchange->attempt;

    if (attempt->admission == ADMISSION_UNDECIDED)
        guard_check(&server->guard, request, attempt);
    if (attempt->admission == ADMISSION_UNDECIDED)
        return suspend(exchange);
    if (attempt->admission != ADMISSION_GRANTED)
        return guard_refuse(&server->guard, request, attempt->admission);

    /* A probe proves nothing, so it earns no longer stay. */
    Client *client = route_is_public(request) && !guard_admits_all(&server->guard)
                         ? NULL
                         : client_of(request->connection);
    clients_set_standing(&server->clients, client, STANDING_IDLE);
    if (exchange->waiter.topic != N_TOPICS && !TAKE(exchange->has_waited, true) &&
        link_wait(server->link, &exchange->waiter))
        return suspend(exchange);
    if (!clients_have_room_for_answer(&server->clients))
        return reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                           "too many answers are waiting to be read; try again");
    clients_set_standing(&server->clients, client, STANDING_SERVED);
    return route_answer(request, server->link);
}

/* An answer in the first call would end keep-alive, so that is only for requests with a body. */
static enum MHD_Result on_request(void *userdata, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state) {
    Server *server = userdata;
    Request request = {connection, method, path, .last = server->retire_by != 0};
    Exchange *exchange = *state;

    if (!exchange) {
        if (!(exchange = *state = malloc(sizeof(Exchange))))
            return MHD_NO;
        *exchange = (Exchange){{.topic = route_topic(&request), .wake = resume},
                               connection,
                               {.decided = resume_attempt}};
        if (route_is_public(&request))
            exchange->attempt.admission = ADMISSION_GRANTED;
        server->n_exchanges++;
        return request_only_reads(&request) ? MHD_YES : route_answer(&request, server->link);
    }
    return TAKE(*upload_size, 0) > 0 ? MHD_YES : proceed(server, exchange, &request);
}

static void on_completed(void *userdata, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code) {
    Server *server = userdata;

    Client *client = client_of(connection);

    if (client && client->standing == STANDING_SERVED)
        clients_set_standing(&server->clients, client, STANDING_IDLE);
    server->n_exchanges -= *state != NULL;
    free(TAKE_PTR(*state));
}

static void on_client(void *userdata, struct MHD_Connection *connection, void **client,
                      enum MHD_ConnectionNotificationCode code) {
    Server *server = userdata;

    if (code == MHD_CONNECTION_NOTIFY_STARTED)
        *client = clients_add(
            &server->clients,
            mhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
            connection);
    else
        clients_remove(&server->clients, TAKE_PTR(*client));
}

static void accept_some(Server *server, int listener) {
    for (int i = 0; i < ACCEPTS_PER_PASS; i++) {
        struct sockaddr_storage peer;
        socklen_t length = sizeof(peer);

        int fd = accept4(listener, (struct sockaddr *)&peer, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0)
            return;
        (void)mhd.MHD_add_connection(server->http, fd, (struct sockaddr *)&peer, length);
    }
}

static int on_connection(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    accept_some(userdata, fd);
    run(userdata);
    return 0;
}

static void stop_listening(Server *server) {
    FOREACH(acceptor, server->acceptors, LISTENERS_MAX)
        *acceptor = sd_event_source_unref(*acceptor);
    descriptors_close(&server->listeners);
}

static void on_listeners(Descriptors *descriptors, void *userdata) {
    Server *server = userdata;

    if (server->retire_by != 0)
        return;
    /* Whoever is queued at a socket that is about to go is still served. */
    FOREACH(listener, server->listeners.fds, server->listeners.n)
        accept_some(server, *listener);
    stop_listening(server);
    server->listeners = TAKE(*descriptors, (Descriptors){0});
    for (size_t i = 0; i < server->listeners.n; i++)
        if (sd_event_add_io(server->loop, &server->acceptors[i], server->listeners.fds[i], EPOLLIN,
                            on_connection, server) < 0)
            (void)sd_event_exit(server->loop, EXIT_FAILURE);
    run(server);
}

static void on_retire(void *userdata) {
    Server *server = userdata;

    stop_listening(server);
    server->retire_by = now_usec() + RETIREMENT_TIMEOUT;
    run(server);
}

static struct MHD_Daemon *start_http(Server *server, const Secrets *secrets) {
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
    return mhd.MHD_start_daemon(
        flags, 0, NULL, NULL, on_request, server, MHD_OPTION_NOTIFY_COMPLETED, on_completed, server,
        MHD_OPTION_NOTIFY_CONNECTION, on_client, server, MHD_OPTION_CONNECTION_LIMIT,
        2 * (unsigned)server->clients.capacity, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        CONNECTION_BYTES, MHD_OPTION_ARRAY, tls_options, MHD_OPTION_END);
}

int server_start(sd_event *loop, int channel, const Secrets *secrets) {
    static Server server;

    server = (Server){.loop = loop, .timer_due = NEVER};
    if (secrets->texts[SECRET_CERT])
        server.handshakes = (Handshakes){loop, run, &server};
    clients_init(&server.clients);
    int r = guard_init(&server.guard, loop, secrets, run, &server);
    if (r < 0)
        return r;
    server.http = start_http(&server, secrets);
    if (!server.http)
        return -EIO;

    r = sd_event_add_io(loop, &server.activity,
                        mhd.MHD_get_daemon_info(server.http, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                        EPOLLIN, on_activity, &server);
    if (r >= 0)
        r = timer_new(loop, on_timer, &server, &server.timer);
    return r < 0 ? r
                 : link_new(loop, channel, (LinkHooks){on_listeners, on_retire, run, &server},
                            &server.link);
}
