/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/address.h"
#include "ipc/snapshot.h"

/* The socket between the sampler and the web process: fixed-size datagrams, some with descriptors.
 *
 * The web process sends one byte, a Topic, and sends no more on that topic until it is answered.
 * The sampler writes a snapshot's values only between request and answer, so the web process has
 * them to itself when it copies them. */

#define WEB_CHANNEL_FD 3
#define WEB_PROCESS_NAME "pmud-web"

typedef enum Topic {
    TOPIC_VALUES,
    TOPIC_SECTIONS,
    TOPIC_RESOURCES,
    TOPIC_SHARED_RESOURCES, /* without the single counters */
    TOPIC_PMUS,
    N_TOPICS,
} Topic;

typedef enum MessageKind {
    MESSAGE_ANSWER,    /* with the snapshot file if that is new, or with the document */
    MESSAGE_SECRETS,   /* with their file; the first message, and only that */
    MESSAGE_LISTENERS, /* with all of them */
    MESSAGE_OUTDATED,  /* earlier answers are no longer fresh */
    MESSAGE_RETIRE,    /* finish the requests in hand, and exit */
} MessageKind;

typedef struct Message {
    MessageKind kind;
    Topic topic;
    int error; /* a negative errno if there is no answer */
    SnapshotInfo info;
} Message;

typedef struct Descriptors {
    int fds[LISTENERS_MAX];
    size_t n;
} Descriptors;

void descriptors_close(Descriptors *descriptors);

/* One datagram, with descriptors, on any Unix socket. Sending does not block, and `descriptors` may
 * be NULL. Receiving returns the length, or -ECONNRESET once the other end is closed. */
int datagram_send(int fd, void *data, size_t length, const Descriptors *descriptors);
int datagram_receive(int fd, void *data, size_t size, int flags, Descriptors *ret_descriptors);

/* None of these blocks. Receiving gives -ECONNRESET once the other end is closed. */
int channel_send_request(int channel, Topic topic);
/* A Topic or a negative errno. All that the sampler ever reads from the web process. */
int channel_receive_request(int channel);
int channel_send(int channel, const Message *message, const Descriptors *descriptors);

int channel_receive(int channel, Message *ret, Descriptors *ret_descriptors);
