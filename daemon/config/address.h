/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/socket.h>

#include "base/buffer.h"
#include "base/failure.h"

#define LISTENERS_MAX 16

typedef struct Address {
    struct sockaddr_storage storage;
    socklen_t length;
    bool any_family; /* written ":PORT": IPv6 and IPv4, or IPv4 alone where there is no IPv6 */
} Address;

/* Parses HOST:PORT, [IPV6]:PORT, :PORT or unix:PATH. HOST is numeric or localhost: no DNS. */
int address_parse(const char *text, Address *ret, Error *error);
int address_from_path(const char *path, Address *ret);
int address_of_socket(int fd, Address *ret);
void address_format(const Address *address, Buffer *out);
bool address_equal(const Address *a, const Address *b);

/* Whether only this host can reach it. */
bool address_is_local(const Address *address);
/* Returns the path of a Unix socket in the file system, and NULL for any other address. */
const char *address_path(const Address *address);

/* Returns a listening, non-blocking socket. A socket file gets `mode`, and replaces one that nobody
 * listens on. With `share_port`, it may bind a port that socket_share_port() has opened up. */
int address_listen(const Address *address, int type, mode_t mode, bool share_port);
void socket_share_port(int fd, bool share);
