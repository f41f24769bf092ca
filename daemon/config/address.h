/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/socket.h>

#include "base/buffer.h"
#include "base/error.h"

#define LISTENERS_MAX 16

typedef struct Address {
    struct sockaddr_storage storage;
    socklen_t length;
    bool any_family; /* written ":PORT": IPv6 and IPv4, or IPv4 alone where there is no IPv6 */
} Address;

/* HOST:PORT with a numeric host or localhost, [IPV6]:PORT, :PORT or unix:PATH. Asks no resolver. */
int address_parse(const char *text, Address *ret, Error *error);
int address_from_path(const char *path, Address *ret);
int address_of_socket(int fd, Address *ret);
void address_format(const Address *address, Buffer *out);
bool address_equal(const Address *a, const Address *b);

/* Whether only this host can reach it. */
bool address_is_local(const Address *address);
/* NULL unless it is a Unix socket in the file system. */
const char *address_path(const Address *address);

typedef struct ListenOptions {
    int type;
    mode_t mode;     /* of a socket file */
    bool share_port; /* bind beside sockets of ours that allow it; see socket_share_port() */
} ListenOptions;

/* A listening, non-blocking socket. A socket file that nobody listens on is replaced. */
int address_listen(const Address *address, ListenOptions options);
void socket_share_port(int fd, bool share);
