/* SPDX-License-Identifier: MIT */
#include <sys/socket.h>
#include <unistd.h>

#include "fuzz.h"
#include "ipc/channel.h"

static int lowest_free_descriptor(void) {
    AUTO_CLOSE int fd = dup(STDERR_FILENO);
    return fd;
}

/* Each datagram has a byte before it: its length, and in the top bits its number of descriptors. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int ends[2], r = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
    int lowest = lowest_free_descriptor();

    assert(r == 0);
    for (const uint8_t *end = data + size; data < end;) {
        size_t length = MIN(*data & 63U, (size_t)(end - data) - 1);
        uint8_t datagram[64] = {0};

        memcpy(datagram, data + 1, length);
        r = datagram_send(ends[0], datagram, length, &(Descriptors){{2, 2, 2}, *data >> 6});
        assert(r == 0);
        r = channel_receive_request(ends[1]);
        assert(length == 1 && datagram[0] < N_TOPICS ? r == datagram[0] : r < 0);
        data += 1 + length;
    }
    assert(lowest_free_descriptor() == lowest);
    closep(&ends[0]);
    closep(&ends[1]);
    return 0;
}
