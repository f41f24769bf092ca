/* SPDX-License-Identifier: MIT */
#include "ipc/channel.h"

#include <sys/socket.h>

typedef union Control {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * LISTENERS_MAX)];
} Control;

void descriptors_close(Descriptors *descriptors) {
    while (descriptors->n > 0)
        closep(&descriptors->fds[--descriptors->n]);
}

int channel_send_request(int channel, Topic topic) {
    return send(channel, &(uint8_t){(uint8_t)topic}, 1, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno
                                                                                         : 0;
}

/* With no room for them, the kernel closes any descriptors that come along. */
int channel_receive_request(int channel) {
    uint8_t topic;

    ssize_t n = recv(channel, &topic, sizeof(topic), MSG_DONTWAIT | MSG_TRUNC);
    if (n <= 0)
        return n == 0 ? -ECONNRESET : -errno;
    return n == sizeof(topic) && topic < N_TOPICS ? topic : -EBADMSG;
}

int datagram_send(int fd, void *data, size_t length, const Descriptors *descriptors) {
    struct msghdr header = {.msg_iov = &(struct iovec){data, length}, .msg_iovlen = 1};
    size_t size = descriptors ? descriptors->n * sizeof(int) : 0;
    Control control;

    if (size > 0) {
        memset(&control, 0, sizeof(control));
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.space + CMSG_LEN(0), descriptors->fds, size);
        header.msg_control = &control;
        header.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int channel_send(int channel, const Message *message, const Descriptors *descriptors) {
    Message copy;

    /* Field by field, so that no byte of the sampler's stack leaves as padding. */
    memset(&copy, 0, sizeof(copy));
    copy.kind = message->kind;
    copy.topic = message->topic;
    copy.error = message->error;
    copy.info.wall_time = message->info.wall_time;
    copy.info.fresh_until = message->info.fresh_until;
    copy.info.ready = message->info.ready;

    return datagram_send(channel, &copy, sizeof(copy), descriptors);
}

int datagram_receive(int fd, void *data, size_t size, int flags, Descriptors *ret_descriptors) {
    Control control;
    struct msghdr header = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };

    ssize_t n = recvmsg(fd, &header, flags | MSG_CMSG_CLOEXEC);
    if (n <= 0)
        return n == 0 ? -ECONNRESET : -errno;

    if (header.msg_controllen >= CMSG_LEN(0)) {
        ret_descriptors->n = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(ret_descriptors->fds, control.space + CMSG_LEN(0), ret_descriptors->n * sizeof(int));
    }
    return header.msg_flags & MSG_CTRUNC ? -EBADMSG : (int)n;
}

int channel_receive(int channel, Message *ret, Descriptors *ret_descriptors) {
    int n = datagram_receive(channel, ret, sizeof(*ret), MSG_DONTWAIT, ret_descriptors);

    return n < 0 ? n : n == sizeof(*ret) ? 0 : -EBADMSG;
}
