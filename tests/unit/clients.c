/* SPDX-License-Identifier: MIT */
#include "web/http/clients.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit.h"

typedef struct Connection {
    int ends[2];
    Client *client;
} Connection;

static Connection connect_as(Clients *clients, ClientState state) {
    Connection connection;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, connection.ends), 0);
    connection.client = clients_add(clients, connection.ends[0], NULL);
    assert_non_null(connection.client);
    clients_set_state(clients, connection.client, state);
    return connection;
}

static bool is_hung_up(const Connection *connection) {
    return poll(&(struct pollfd){connection->ends[1], POLLIN}, 1, 0) == 1;
}

static void disconnect(Clients *clients, const Connection *connection) {
    clients_remove(clients, connection->client);
    FOREACH(end, connection->ends, 2)
        close(*end);
}

TEST(a_client_is_dropped_when_its_time_is_up) {
    static const usec_t stays[N_CLIENT_STATES] = {
        [CLIENT_NEW] = 10 * SECOND, [CLIENT_IDLE] = 5 * MINUTE, [CLIENT_SERVED] = MINUTE};
    Clients clients;

    clients_init(&clients);
    for (ClientState state = CLIENT_NEW; state < N_CLIENT_STATES; state++) {
        Connection connection = connect_as(&clients, state);
        usec_t end = connection.client->since + stays[state];

        assert_int_equal(clients_tidy(&clients, 0, end - 1), end);
        assert_false(is_hung_up(&connection));
        assert_int_equal(clients_tidy(&clients, 0, end), NEVER);
        assert_true(is_hung_up(&connection));
        disconnect(&clients, &connection);
    }
}

TEST(there_is_no_room_beyond_eight_answers_and_128_mib) {
    const size_t limit = (size_t)128 << 20;
    Connection readers[9];
    Clients clients;

    clients_init(&clients);
    FOREACH(reader, readers, ELEMENTSOF(readers))
        *reader = connect_as(&clients, CLIENT_SERVED);
    assert_true(clients_have_room_for_answer(&clients, limit));
    assert_false(clients_have_room_for_answer(&clients, limit + 1));

    (void)clients_tidy(&clients, limit + 1, now_usec());
    assert_true(is_hung_up(&readers[0]) && !is_hung_up(&readers[1]));
    assert_true(clients_have_room_for_answer(&clients, limit + 1));
    FOREACH(reader, readers, ELEMENTSOF(readers))
        disconnect(&clients, reader);
}
