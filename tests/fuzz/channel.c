/* SPDX-License-Identifier: MIT */
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "fuzz.h"
#include "ipc/channel.h"
#include "snapshot.h"
#include "web/render/counters.h"
#include "web/render/formats.h"

static int lowest_free_descriptor(void) {
    AUTO_CLOSE int fd = dup(STDERR_FILENO);
    return fd;
}

/* Each datagram has a byte before it: its length, and in the top bits its number of descriptors. */
static void feed_sampler(const uint8_t *data, size_t size) {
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
}

/* Every three bytes are a place in a snapshot, and what to put there. */
static void feed_web_process(const uint8_t *data, size_t size) {
    const Layout *sound = &example_snapshot()->layout;
    AUTO_CLOSE int fd = memfd_create("snapshot", 0);
    CLEANUP(counter_stream_done) CounterStream stream = {0};
    AUTO_BUFFER Buffer out = {0};

    must(write_all(fd, sound->memory, sound->size));
    for (size_t i = 0; i + 2 < size; i += 3)
        must((int)pwrite(fd, &data[i + 2], 1,
                         (off_t)((data[i] * 256U + data[i + 1]) % sound->size)));
    if (view_from_file(fd, (SnapshotInfo){0}, &stream.view) < 0) {
        assert(size >= 3);
        return;
    }
    (void)view_has_section(stream.view, "other");
    for (Format format = 0; format < N_FORMATS; format++) {
        CLEANUP(metric_stream_done) MetricStream metrics = {view_ref(stream.view), format};

        while (!metrics.at_end)
            metric_stream_next(&metrics, 1, &out);
    }
    counter_stream_next(&stream, SIZE_MAX, &out);
    assert(!out.failed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    feed_sampler(data, size);
    feed_web_process(data, size);
    return 0;
}
