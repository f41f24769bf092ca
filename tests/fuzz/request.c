/* SPDX-License-Identifier: MIT */
#include <sys/socket.h>

#include "config/address.h"
#include "fuzz.h"
#include "ipc/channel.h"
#include "snapshot.h"
#include "web/http/mhd.h"
#include "web/http/negotiate.h"
#include "web/http/server.h"

static sd_event *loop;
static Address address;

/* The web process's server, with answers that stay fresh. */
static void start_server(void) {
    static Secrets secrets;
    int ends[2];

    must(address_from_path("http", &address));
    must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    must(mhd_load());
    must(sd_event_new(&loop));
    must(server_start(loop, ends[1], &secrets));
    must(channel_send(ends[0], &(Message){MESSAGE_LISTENERS},
                      &(Descriptors){{address_listen(&address, SOCK_STREAM, 0600, false)}, 1}));
    for (Topic topic = 0; topic < N_TOPICS; topic++)
        must(channel_send(ends[0], &(Message){MESSAGE_ANSWER, topic, 0, {.fresh_until = NEVER}},
                          &(Descriptors){{example_snapshot()->fd}, 1}));
}

/* The input is a request's target, a line end, and its Accept and Accept-Encoding. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = text_of(data, size);
    char *accept = text, answer[4096];
    const char *target = strsep(&accept, "\n");

    (void)negotiate_format(accept);
    (void)negotiate_gzip(accept);
    if (!loop)
        start_server();

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    must(connect(fd, (const struct sockaddr *)&address.storage, address.length));
    must(dprintf(fd, "GET %s HTTP/1.1\r\nAccept: %s\r\nAccept-Encoding: %s\r\n\r\n", target,
                 or_empty(accept), or_empty(accept)));
    while (sd_event_run(loop, 0) > 0)
        (void)recv(fd, answer, sizeof(answer), MSG_DONTWAIT);
    return 0;
}
