/* SPDX-License-Identifier: MIT */
#include "config/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/text.h"

static Address address_from(const void *sockaddr, socklen_t length) {
    Address address = {.length = length};

    memcpy(&address.storage, sockaddr, length);
    return address;
}

int address_from_path(const char *path, Address *ret) {
    struct sockaddr_un un = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(un.sun_path))
        return -ENAMETOOLONG;
    memcpy(un.sun_path, path, strlen(path));
    *ret = address_from(&un, sizeof(un));
    return 0;
}

static int parse_host(char *host, uint16_t port, Address *ret) {
    struct sockaddr_in6 in6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    struct sockaddr_in in = {.sin_family = AF_INET, .sin_port = htons(port)};
    bool bracketed = host[0] == '[' && endswith(host, "]");

    if (bracketed)
        host[strlen(host) - 1] = '\0';
    if (!host[0] || (bracketed && inet_pton(AF_INET6, host + 1, &in6.sin6_addr) == 1)) {
        *ret = address_from(&in6, sizeof(in6));
        ret->any_family = !host[0];
        return 0;
    }
    if (inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host, &in.sin_addr) != 1)
        return -EINVAL;
    *ret = address_from(&in, sizeof(in));
    return 0;
}

int address_parse(const char *text, Address *ret, Error *error) {
    const char *path = startswith(text, "unix:"), *colon = strrchr(text, ':');
    uint64_t port;

    if (path && path[0] != '/')
        return refuse(error, "'%s': a socket's path must start with /", text);
    if (path && address_from_path(path, ret) < 0)
        return refuse(error, "'%.60s...': a socket's path may have 107 bytes at most", text);
    if (path)
        return 0;
    if (!colon || parse_u64(colon + 1, &port) < 0 || port > UINT16_MAX)
        return refuse(
            error,
            "'%s' has no port from 0 to 65535; write HOST:PORT, [IPV6]:PORT, :PORT or unix:PATH",
            text);

    AUTO_FREE char *host = strndup(text, (size_t)(colon - text));
    if (!host)
        return -ENOMEM;
    if (parse_host(host, (uint16_t)port, ret) < 0)
        return refuse(error,
                      "'%s': the host must be an IPv4 address, an IPv6 address in [], localhost, "
                      "or empty for all",
                      text);
    return 0;
}

int address_of_socket(int fd, Address *ret) {
    *ret = (Address){.length = sizeof(ret->storage)};
    return getsockname(fd, (struct sockaddr *)&ret->storage, &ret->length) < 0 ? -errno : 0;
}

bool address_is_local(const Address *address) {
    const struct in_addr *four = &((const struct sockaddr_in *)&address->storage)->sin_addr;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)&address->storage)->sin6_addr;

    if (address->storage.ss_family == AF_INET)
        return (ntohl(four->s_addr) >> IN_CLASSA_NSHIFT) == IN_LOOPBACKNET;
    if (address->storage.ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(six) ||
               (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == IN_LOOPBACKNET);
    return address->storage.ss_family == AF_UNIX;
}

const char *address_path(const Address *address) {
    const char *path = (const char *)&address->storage + offsetof(struct sockaddr_un, sun_path);

    return address->storage.ss_family == AF_UNIX && path[0] ? path : NULL;
}

void address_format(const Address *address, Buffer *out) {
    char host[INET6_ADDRSTRLEN + 32] = "?", port[8] = "?";

    if (address->storage.ss_family == AF_UNIX) {
        buffer_printf(out, "unix:%s", or_empty(address_path(address)));
        return;
    }
    (void)getnameinfo((const struct sockaddr *)&address->storage, address->length, host,
                      sizeof(host), port, sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    if (address->storage.ss_family == AF_INET6)
        buffer_printf(out, "[%s]:%s", host, port);
    else
        buffer_printf(out, "%s:%s", host, port);
}

bool address_equal(const Address *a, const Address *b) {
    return a->length == b->length && a->any_family == b->any_family &&
           memcmp(&a->storage, &b->storage, a->length) == 0;
}

static void remove_stale_socket(const Address *address, int type) {
    AUTO_CLOSE int probe = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat st;

    if (probe >= 0 && lstat(address_path(address), &st) == 0 && S_ISSOCK(st.st_mode) &&
        connect(probe, (const struct sockaddr *)&address->storage, address->length) < 0 &&
        errno == ECONNREFUSED)
        (void)unlink(address_path(address));
}

void socket_share_port(int fd, bool share) {
    (void)setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){share}, sizeof(int));
}

static int listen_on(const Address *address, int type, mode_t mode, bool share_port) {
    int family = address->storage.ss_family, yes = 1, v6_only = !address->any_family;
    const char *path = address_path(address);

    AUTO_CLOSE int fd = socket(family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    if (path)
        remove_stale_socket(address, type);
    else if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) < 0)
        return -errno;
    if (family == AF_INET6 &&
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &v6_only, sizeof(v6_only)) < 0)
        return -errno;
    socket_share_port(fd, share_port);
    /* Nobody can connect before listen(), so it is safe to set the mode after bind(). */
    if (bind(fd, (const struct sockaddr *)&address->storage, address->length) < 0 ||
        (path && chmod(path, mode) < 0) || listen(fd, SOMAXCONN) < 0)
        return -errno;
    socket_share_port(fd, false);
    return TAKE_FD(fd);
}

int address_listen(const Address *address, int type, mode_t mode, bool share_port) {
    int fd = listen_on(address, type, mode, share_port);
    if (fd != -EAFNOSUPPORT || !address->any_family)
        return fd;

    /* The kernel has no IPv6, so ":PORT" falls back on IPv4. */
    const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)&address->storage;
    struct sockaddr_in in = {.sin_family = AF_INET, .sin_port = in6->sin6_port};
    Address ipv4 = address_from(&in, sizeof(in));
    return listen_on(&ipv4, type, mode, share_port);
}
