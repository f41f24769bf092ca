/* SPDX-License-Identifier: MIT */
#include "cli/call.h"

#include <poll.h>

#include "config/address.h"
#include "ipc/channel.h"
#include "service/control.h"

#define QUIET_SECONDS 5
#define TIMEOUT_SECONDS 120

int call_connect(const Invocation *invocation, Error *error) {
    AUTO_FREE char *path = config_control_socket(&invocation->file);
    Address address;

    int r = path ? address_from_path(path, &address) : -ENOMEM;
    if (r < 0)
        return r;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (const struct sockaddr *)&address.storage, address.length) == 0)
        return TAKE_FD(fd);

    r = -errno;
    if (r == -ENOENT || r == -ECONNREFUSED) {
        error_format(error, "no pmud is running with the control socket %s", path);
        return -ESRCH;
    }
    error_format(error, "%s: %s%s", path, strerror(-r), r == -EACCES ? "; this takes root" : "");
    return r;
}

static bool is_answered(int fd) {
    struct pollfd answer = {fd, POLLIN};

    if (poll(&answer, 1, QUIET_SECONDS * 1000) != 0)
        return true;
    log_info("Waiting for pmud's answer.");
    return poll(&answer, 1, (TIMEOUT_SECONDS - QUIET_SECONDS) * 1000) != 0;
}

int call_command(int fd, const char *command, Buffer *document, Error *error) {
    CLEANUP(descriptors_close) Descriptors file = {0};
    char answer[sizeof(Error) + 1] = "";

    bool sent = send(fd, command, strlen(command), MSG_NOSIGNAL) >= 0;
    if (sent && !is_answered(fd))
        return refuse(error, "pmud has not answered for %d seconds", TIMEOUT_SECONDS);
    if (!sent || datagram_receive(fd, answer, sizeof(answer) - 1, 0, &file) < 0)
        return refuse(error, "pmud closed the connection without an answer");
    if (answer[0] != CONTROL_OK)
        return refuse(error, "%s", answer + 1);
    return document && file.n > 0 ? read_all(file.fds[0], SIZE_MAX, document) : 0;
}

int call_status(int fd, json_t **ret, Error *error) {
    AUTO_BUFFER Buffer document = {0};

    int r = call_command(fd, CONTROL_STATUS, &document, error);
    if (r < 0)
        return r;
    *ret = json_loadb(document.data, document.length, 0, NULL);
    return *ret ? 0 : refuse(error, "pmud's answer cannot be read");
}
