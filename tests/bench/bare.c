/* SPDX-License-Identifier: MIT */
/* What the benchmark compares pmud with, and the workload that it disturbs.
 *
 *   bare read MILLISECONDS TYPE CONFIG,... [CGROUP...]   one group for each CPU, read on a timer
 *   bare ping-pong TURNS CGROUP CGROUP                   prints the nanoseconds of one turn, in the
 *                                                        fastest stretch of a thousand
 *   bare seek|call|drop|read-directly TURNS [FILE]       likewise, for a call that fails, a
 * function, a packet that nobody takes, or a block */
#include <err.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int must(long result, const char *what) {
    if (result < 0)
        err(1, "%s", what);
    return (int)result;
}

static int open_group(unsigned type, char *configs, int cgroup, int cpu) {
    struct perf_event_attr attr = {.type = type,
                                   .size = sizeof(attr),
                                   .read_format = PERF_FORMAT_GROUP |
                                                  PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                  PERF_FORMAT_TOTAL_TIME_RUNNING};
    int leader = -1;

    do {
        attr.config = strtoull(configs, &configs, 10);
        int fd = must(syscall(SYS_perf_event_open, &attr, cgroup, cpu, leader,
                              cgroup < 0 ? 0 : PERF_FLAG_PID_CGROUP),
                      "perf_event_open");
        leader = leader < 0 ? fd : leader;
    } while (*configs++);
    return leader;
}

static void read_for_ever(long milliseconds, unsigned type, char *configs, char **cgroups) {
    struct timespec interval = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    static uint64_t values[2048];
    static int groups[1 << 20];
    size_t n = 0;

    do {
        int cgroup = *cgroups ? must(open(*cgroups++, O_RDONLY), "cgroup") : -1;
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
            groups[n++] = open_group(type, configs, cgroup, cpu);
        close(cgroup);
    } while (*cgroups);

    int timer = must(timerfd_create(CLOCK_MONOTONIC, 0), "timer");
    must(timerfd_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL), "timer");
    must(dprintf(STDOUT_FILENO, "ready\n"), "output");
    while (read(timer, values, sizeof(values[0])) > 0)
        for (size_t i = 0; i < n; i++)
            must(read(groups[i], values, sizeof(values)), "read");
}

static double now(void) {
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static void ping_pong(long turns, char **cgroups) {
    int pipes[2][2];
    cpu_set_t cpus = {0};
    char ball = 0;

    CPU_SET(0, &cpus);
    must(sched_setaffinity(0, sizeof(cpus), &cpus), "affinity");
    must(pipe(pipes[0]) | pipe(pipes[1]), "pipe");
    int side = must(fork(), "fork") == 0;
    must(dprintf(
             must(openat(must(open(cgroups[side], O_RDONLY), "cgroup"), "cgroup.procs", O_WRONLY),
                  "cgroup.procs"),
             "0"),
         "move");

    double start = now(), fastest = 1e12;
    for (long turn = 1; turn <= turns; turn++) {
        if (side == 0)
            must(write(pipes[1][1], &ball, 1), "write");
        must(read(pipes[side][0], &ball, 1), "read");
        if (side == 1)
            must(write(pipes[0][1], &ball, 1), "write");
        if (turn % 1000 == 0) {
            double end = now();
            fastest = end - start < fastest ? end - start : fastest;
            start = end;
        }
    }
    if (side == 0) {
        printf("%f\n", fastest / 1000);
        wait(NULL);
    }
}

void probed_function(int fd);

void probed_function(int fd) {
    __asm__ volatile("");
}

static void seek(int fd) {
    (void)syscall(SYS_lseek, -1L, 1000L, 7L);
}

/* To the discard port of a loopback address that nothing else uses. */
static void drop(int fd) {
    struct sockaddr_in address = {AF_INET, htons(9), {htonl(0x7f4d4d4d)}};

    must(sendto(fd, "", 1, 0, (struct sockaddr *)&address, sizeof(address)), "sendto");
}

static void read_block(int fd) {
    static _Alignas(4096) char block[4096];

    must(pread(fd, block, sizeof(block), 0), "pread");
}

static void repeat(void (*volatile action)(int fd), int fd, const char *turns) {
    double fastest = 1e12;

    for (long stretch = strtol(turns, NULL, 10) / 1000; stretch > 0; stretch--) {
        double start = now();

        for (int turn = 0; turn < 1000; turn++)
            action(fd);
        double time = now() - start;
        fastest = time < fastest ? time : fastest;
    }
    printf("%f\n", fastest / 1000);
}

int main(int argc, char **argv) {
    if (argc >= 5 && strcmp(argv[1], "read") == 0)
        read_for_ever(strtol(argv[2], NULL, 10), (unsigned)strtoul(argv[3], NULL, 10), argv[4],
                      argv + 5);
    else if (argc == 5 && strcmp(argv[1], "ping-pong") == 0)
        ping_pong(strtol(argv[2], NULL, 10), argv + 3);
    else if (argc == 3 && strcmp(argv[1], "seek") == 0)
        repeat(seek, -1, argv[2]);
    else if (argc == 3 && strcmp(argv[1], "call") == 0)
        repeat(probed_function, -1, argv[2]);
    else if (argc == 3 && strcmp(argv[1], "drop") == 0)
        repeat(drop, must(socket(AF_INET, SOCK_DGRAM, 0), "socket"), argv[2]);
    else if (argc == 4 && strcmp(argv[1], "read-directly") == 0)
        repeat(read_block, must(open(argv[3], O_RDONLY | O_DIRECT), argv[3]), argv[2]);
    else
        errx(2, "see the head of bare.c");
    return 0;
}
