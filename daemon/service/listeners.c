/* SPDX-License-Identifier: MIT */
#include "service/listeners.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "config/secrets.h"

static void announce(const Address *bound, const char *scheme) {
    AUTO_BUFFER Buffer text = {0};

    address_format(bound, &text);
    const char *where = or_empty(buffer_text(&text));
    if (bound->storage.ss_family == AF_UNIX)
        log_info("Listening on %s", where);
    else
        log_info("Listening on %s://%s/metrics and %s://%s/api/counters", scheme, where, scheme,
                 where);
}

void listeners_announce(Listeners *listeners, const Config *config) {
    bool with_tls = config->secret_files[SECRET_CERT], exposed = false;
    Address bound;

    for (size_t i = 0; i < listeners->descriptors.n; i++) {
        if (address_of_socket(listeners->descriptors.fds[i], &bound) < 0)
            continue;
        if (!listeners->announced[i] || with_tls != listeners->with_tls)
            announce(&bound, with_tls ? "https" : "http");
        listeners->announced[i] = true;
        exposed |= !address_is_local(&bound);
    }
    listeners->with_tls = with_tls;

    exposed &= !config_asks_for_password(config) && !config->secret_files[SECRET_CLIENT_CA];
    if (exposed && !listeners->exposed)
        log_warning("Anybody who can reach this host may read its counters, and the names of its "
                    "workloads. "
                    "Remedy: set basic_auth_file, bearer_token_file or client_ca_file in [http].");
    listeners->exposed = exposed;
}

int listeners_activate(Listeners *listeners, Error *error) {
    int n = sd_listen_fds(true);

    if (n > LISTENERS_MAX)
        return refuse(error, "systemd passed %d sockets, and pmud takes %d at most", n,
                      LISTENERS_MAX);
    for (int fd = SD_LISTEN_FDS_START; fd < SD_LISTEN_FDS_START + n; fd++) {
        if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0)
            return refuse(error, "systemd passed something other than a listening socket; use "
                                 "ListenStream= and Accept=no");
        if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
            return -errno;
        listeners->descriptors.fds[listeners->descriptors.n++] = fd;
        listeners->activated = true;
    }
    return MIN(n, 0);
}

static int find(const Listeners *listeners, const Address *address) {
    for (size_t i = 0; i < listeners->descriptors.n; i++)
        if (address_equal(&listeners->addresses[i], address))
            return listeners->descriptors.fds[i];
    return -1;
}

/* Closes the sockets whose addresses are not in `kept`, and removes their files. */
static void close_others(Listeners *listeners, const Listeners *kept) {
    for (size_t i = 0; i < listeners->descriptors.n; i++) {
        const char *path = address_path(&listeners->addresses[i]);
        if (find(kept, &listeners->addresses[i]) >= 0)
            continue;
        if (path)
            (void)unlink(path);
        closep(&listeners->descriptors.fds[i]);
    }
}

static bool is_wanted(const List *wanted, const Address *address) {
    Address other;

    FOREACH(item, wanted->items, wanted->n)
        if (address_parse(item->text, &other, &(Error){0}) >= 0 && address_equal(&other, address))
            return true;
    return false;
}

static void share_departing_ports(const Listeners *listeners, const List *wanted, bool share) {
    for (size_t i = 0; i < listeners->descriptors.n; i++)
        if (!is_wanted(wanted, &listeners->addresses[i]))
            socket_share_port(listeners->descriptors.fds[i], share);
}

/* In a move from 127.0.0.1:PORT to :PORT, say, the old socket still has the port. The two share it
 * for a moment, so that clients never find the port closed. */
static int open_beside(const Listeners *old, const List *wanted, const Address *address) {
    int fd = address_listen(address, SOCK_STREAM, 0666, false);
    if (fd != -EADDRINUSE || old->descriptors.n == 0)
        return fd;
    share_departing_ports(old, wanted, true);
    fd = address_listen(address, SOCK_STREAM, 0666, true);
    share_departing_ports(old, wanted, false);
    return fd;
}

static int add(Listeners *next, const Listeners *old, const List *wanted, const Item *item,
               Error *error) {
    Address address;

    int r = address_parse(item->text, &address, error);
    if (r < 0 || find(next, &address) >= 0)
        return r;

    int fd = find(old, &address);
    if (fd < 0)
        fd = open_beside(old, wanted, &address);
    if (fd < 0)
        return refuse(error, "cannot listen on %s: %s", item->text, strerror(-fd));
    next->addresses[next->descriptors.n] = address;
    next->descriptors.fds[next->descriptors.n++] = fd;
    return 0;
}

int listeners_update(Listeners *listeners, const List *wanted, Error *error) {
    Listeners next = {.with_tls = listeners->with_tls, .exposed = listeners->exposed};

    if (listeners->activated)
        return 0;
    FOREACH(item, wanted->items, wanted->n) {
        int r = add(&next, listeners, wanted, item, error);
        if (r < 0) {
            close_others(&next, listeners);
            return error_at(error, item->origin, r);
        }
    }

    bool changed = next.descriptors.n != listeners->descriptors.n;
    for (size_t i = 0; i < next.descriptors.n; i++) {
        next.announced[i] = find(listeners, &next.addresses[i]) >= 0;
        changed |= !next.announced[i];
    }
    close_others(listeners, &next);
    *listeners = next;
    return changed;
}

void listeners_done(Listeners *listeners) {
    close_others(listeners, &(Listeners){0});
    *listeners = (Listeners){0};
}
