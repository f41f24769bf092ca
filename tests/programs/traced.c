/* SPDX-License-Identifier: MIT */
/* Makes loads whose values and durations are known. It runs each COMMAND COUNT pair of its
 * arguments, or else of its standard input, where it answers each with the seconds that it took. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Tells this program's calls from those of any other. */
#define MARK 7777L
#define BAD_FD (-77L)
#define SIZE_MAX_WRITTEN 100000

int count_down(int depth);

static int null;
static long next_ticket;

static double seconds(void) {
    struct timespec now;

    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void write_bytes(long size) {
    static char data[SIZE_MAX_WRITTEN];

    if (size > SIZE_MAX_WRITTEN || pwrite(null, data, (size_t)size, MARK) != size)
        abort();
}

static void write_rising(long i) {
    write_bytes(i + 1);
}

static void write_100(long i) {
    write_bytes(100);
}

static void fail_to_write(long i) {
    (void)syscall(SYS_pwrite64, BAD_FD, NULL, 0L, MARK);
}

static void seek(long i) {
    (void)syscall(SYS_lseek, BAD_FD, i, MARK);
}

static void nap(long i) {
    (void)syscall(SYS_clock_nanosleep, (long)CLOCK_BOOTTIME, 0L, &(struct timespec){0, 2000000},
                  NULL);
}

static void die_in_call(long i) {
    if (fork() == 0)
        (void)syscall(SYS_exit, 0L);
    if (wait(NULL) < 0)
        abort();
}

static void open_ticket(long i) {
    long ticket = ++next_ticket;
    int kind = (int)(i % 3) - 1;

    DTRACE_PROBE2(desk, open, ticket, kind);
}

static void *close_ticket(void *ticket) {
    DTRACE_PROBE1(desk, close, *(long *)ticket);
    return NULL;
}

static void serve_ticket(long i) {
    open_ticket(i);
    (void)close_ticket(&next_ticket);
}

static void pass_ticket(long i) {
    pthread_t thread;

    open_ticket(i);
    if (pthread_create(&thread, NULL, close_ticket, &next_ticket) != 0 ||
        pthread_join(thread, NULL) != 0)
        abort();
}

static int (*volatile step_down)(int) = count_down;

int count_down(int depth) {
    return depth == 0 ? -1 : step_down(depth - 1) + 1;
}

static void recurse(long i) {
    (void)step_down(2);
}

/* To the discard port of an address that nothing else uses. */
static void send_to_nobody(long i) {
    struct sockaddr_in address = {AF_INET, htons(9), {htonl(0x7f4d4d4d)}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    if (fd < 0 || sendto(fd, "", 1, 0, (struct sockaddr *)&address, sizeof(address)) != 1 ||
        close(fd) < 0)
        abort();
}

static void rename_oddly(long i) {
    (void)prctl(PR_SET_NAME, "a\"b\\\n}\xff");
    (void)prctl(PR_SET_NAME, "traced");
}

/* getitimer in the 32-bit table, where 105 is not setuid. */
static void call_32_bit(long i) {
#ifdef __x86_64__
    long number = 105;

    __asm__ volatile("int $0x80"
                     : "+a"(number)
                     : "b"(0), "c"(0)
                     : "memory", "r8", "r9", "r10", "r11");
#else
    abort();
#endif
}

static void spin_1ms(long i) {
    for (double end = seconds() + 0.001; seconds() < end;)
        ;
}

static double run(const char *name, const char *count) {
    static const struct {
        const char *name;
        void (*once)(long i);
    } commands[] = {{"write-rising", write_rising},
                    {"write-100", write_100},
                    {"fail-to-write", fail_to_write},
                    {"seek", seek},
                    {"nap", nap},
                    {"die-in-call", die_in_call},
                    {"open-ticket", open_ticket},
                    {"serve-ticket", serve_ticket},
                    {"pass-ticket", pass_ticket},
                    {"recurse", recurse},
                    {"send-to-nobody", send_to_nobody},
                    {"rename-oddly", rename_oddly},
                    {"call-32-bit", call_32_bit},
                    {"spin-1ms", spin_1ms}};
    double start = seconds();

    for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++)
        if (strcmp(name, commands[i].name) == 0) {
            for (long turn = 0, n = strtol(count, NULL, 10); turn < n; turn++)
                commands[i].once(turn);
            return seconds() - start;
        }
    abort();
}

int main(int argc, char **argv) {
    char name[64], count[32];

    null = open("/dev/null", O_WRONLY);
    for (int i = 1; i + 1 < argc; i += 2)
        (void)run(argv[i], argv[i + 1]);
    while (argc == 1 && scanf("%63s %31s", name, count) == 2)
        if (printf("%.9f\n", run(name, count)) < 0 || fflush(stdout) != 0)
            return 1;
    return 0;
}
