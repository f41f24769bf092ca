/* SPDX-License-Identifier: MIT */
#include "ipc/channel.h"

#define ANCILLARY_SIZE CMSG_SPACE(sizeof(int) * LISTENERS_MAX)

void descriptors_close(Descriptors *descriptors) {
    while (descriptors->n > 0)
        closep(&descriptors->fds[--descriptors->n]);
}

int channel_send_request(int channel, Topic topic) {
    uint8_t byte = (uint8_t)topic;

    return send(channel, &byte, sizeof(byte), MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* recv() has no room for descriptors, so the kernel closes any that the web process sends. */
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
    _Alignas(struct cmsghdr) char ancillary[ANCILLARY_SIZE] = {0};

    if (size > 0) {
        assert(descriptors->n <= LISTENERS_MAX);
        header.msg_control = ancillary;
        header.msg_controllen = CMSG_SPACE(size);

        struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
        rights->cmsg_len = CMSG_LEN(size);
        rights->cmsg_level = SOL_SOCKET;
        rights->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(rights), descriptors->fds, size);
    }
    return sendmsg(fd, &header, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

int channel_send(int channel, const Message *message, const Descriptors *descriptors) {
    Message copy = *message;

    return datagram_send(channel, &copy, sizeof(copy), descriptors);
}

int datagram_receive(int fd, void *data, size_t size, int flags, Descriptors *ret_descriptors) {
    _Alignas(struct cmsghdr) char ancillary[ANCILLARY_SIZE];
    struct msghdr header = {
        .msg_iov = &(struct iovec){data, size},
        .msg_iovlen = 1,
        .msg_control = ancillary,
        .msg_controllen = sizeof(ancillary),
    };

    ssize_t n = recvmsg(fd, &header, flags | MSG_CMSG_CLOEXEC);
    if (n <= 0)
        return n == 0 ? -ECONNRESET : -errno;

    const struct cmsghdr *rights = CMSG_FIRSTHDR(&header);
    if (rights) {
        ret_descriptors->n = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(ret_descriptors->fds, CMSG_DATA(rights), ret_descriptors->n * sizeof(int));
    }
    return header.msg_flags & MSG_CTRUNC ? -EBADMSG : (int)n;
}

int channel_receive(int channel, Message *ret, Descriptors *ret_descriptors) {
    int n = datagram_receive(channel, ret, sizeof(*ret), MSG_DONTWAIT, ret_descriptors);

    if (n < 0)
        return n;
    return n == sizeof(*ret) ? 0 : -EBADMSG;
}
