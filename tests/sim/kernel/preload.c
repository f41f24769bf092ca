/* SPDX-License-Identifier: MIT */
/* The functions of the C library that lead into the simulated kernel. The sampler gets all of it,
 * and the web process only the clock. */
#undef _FORTIFY_SOURCE /* It would define some of these itself. */

#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "calls.h"
#include "clock.h"
#include "control.h"

#define EXPORT __attribute__((visibility("default")))

/* The date when the monotonic clock was at 0: the start of 2026. */
#define BOOT_DATE (1767225600 * SECOND)
/* The web process looks at the clock this often, in real milliseconds. */
#define WEB_GLANCE 5

typedef struct Start {
    void *(*function)(void *);
    void *argument;
} Start;

static bool is_sampler;

/* Set on the daemon's threads, so that the allocations of the control thread are not counted. */
static _Thread_local bool is_daemon_thread __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void start(void) {
    const char *clock = getenv("SIM_CLOCK"), *socket = getenv("SIM_SOCKET");

    require(clock && socket, "SIM_CLOCK and SIM_SOCKET");
    clock_attach(clock);
    if (strcmp(program_invocation_name, "pmud-web") == 0)
        return;
    is_sampler = true;
    control_start((int)strtol(socket, NULL, 10));
    is_daemon_thread = true;
}

/* Unlocks, and turns a negative errno into what the C library returns. */
static long leave(long result) {
    unlock();
    if (result >= 0)
        return result;
    errno = (int)-result;
    return -1;
}

static uint64_t nanoseconds(struct timespec time) {
    return (uint64_t)time.tv_sec >= NEVER / SECOND / 2
               ? NEVER / 2
               : (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static void *run_thread(void *argument) {
    Start own = *(Start *)argument;

    free(argument);
    is_daemon_thread = true;
    void *result = own.function(own.argument);
    lock();
    thread_ended();
    unlock();
    return result;
}

static int before_reading_file(int fd) {
    lock();
    return (int)leave(call_on_file(fd));
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORT int clock_gettime(clockid_t clock, struct timespec *ret) {
    if (!clock_is_attached() || clock < 0 || clock == CLOCK_PROCESS_CPUTIME_ID ||
        clock == CLOCK_THREAD_CPUTIME_ID)
        return REAL(clock_gettime)(clock, ret);

    bool is_date = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    uint64_t time = clock_now() + (is_date ? BOOT_DATE : 0);
    *ret = (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
    return 0;
}

EXPORT int timerfd_settime(int fd, int flags, const struct itimerspec *new,
                           struct itimerspec *old) {
    uint64_t time = nanoseconds(new->it_value);

    require(!old, "a caller of timerfd_settime that does not ask for the old value");
    lock();
    uint64_t due = flags & TFD_TIMER_ABSTIME ? time : clock_now() + time;
    timer_set(fd, time == 0 ? NEVER : due, nanoseconds(new->it_interval));
    return (int)leave(0);
}

EXPORT int epoll_wait(int epoll, struct epoll_event *events, int size, int timeout) {
    uint64_t deadline = timeout < 0 ? NEVER : clock_now() + (uint64_t)timeout * MSEC;

    for (;;) {
        int n = REAL(epoll_wait)(epoll, events, size, 0);

        if (n != 0 || clock_now() >= deadline)
            return n;
        if (!is_sampler)
            (void)poll(&(struct pollfd){epoll, POLLIN}, 1, WEB_GLANCE);
        lock();
        if (is_sampler)
            clock_idle(epoll, deadline);
        else
            timers_fire();
        unlock();
    }
}

EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
    if (!is_daemon_thread)
        return REAL(pthread_create)(thread, attributes, function, argument);

    Start *own = allocate(sizeof(Start));
    *own = (Start){function, argument};
    lock();
    thread_started();
    unlock();
    require(REAL(pthread_create)(thread, attributes, run_thread, own) == 0, "a thread");
    return 0;
}

EXPORT long syscall(long number, ...) {
    va_list arguments;
    long a[5];

    va_start(arguments, number);
    void *first = va_arg(arguments, void *);
    for (size_t i = 0; i < ELEMENTSOF(a); i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (number != SYS_perf_event_open)
        return REAL(syscall)(number, first, a[0], a[1], a[2], a[3], a[4]);

    int pid = (int)a[0], cpu = (int)a[1], r = 0;
    unsigned long flags = (unsigned long)a[3];
    lock();
    if (first) {
        Identity identity = identify(first, pid, cpu, flags);

        r = call_on_identity(CALL_OPEN, &identity);
    }
    return leave(r < 0 ? r : event_open(first, pid, cpu, (int)a[2], flags));
}

EXPORT ssize_t read(int fd, void *data, size_t size) {
    if (fd < FIRST_DESCRIPTOR) {
        if (has_file_rules && lseek(fd, 0, SEEK_CUR) == 0 && before_reading_file(fd) < 0)
            return -1;
        return REAL(read)(fd, data, size);
    }
    lock();
    int r = event_find(fd) ? call_to_read(event_find(fd)) : 0;
    return leave(r < 0 ? r : event_read(fd, data, size));
}

EXPORT ssize_t pread(int fd, void *data, size_t size, off_t offset) {
    if (has_file_rules && offset == 0 && before_reading_file(fd) < 0)
        return -1;
    return REAL(pread)(fd, data, size, offset);
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;

    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (fd < FIRST_DESCRIPTOR)
        return REAL(ioctl)(fd, request, argument);
    lock();
    int r = event_find(fd) ? call_on_identity(CALL_IOCTL, &event_find(fd)->identity) : 0;
    return (int)leave(r < 0 ? r : event_ioctl(fd, request, argument));
}

/* What makes a real close slow comes after the event has left its counter. */
EXPORT int close(int fd) {
    if (!clock_is_attached())
        return REAL(close)(fd);
    lock();
    if (fd < FIRST_DESCRIPTOR) {
        timer_forget(fd);
        unlock();
        return REAL(close)(fd);
    }
    require(event_find(fd), "a daemon that closes no event twice");
    Identity identity = event_find(fd)->identity;
    (void)event_close(fd);
    return (int)leave(call_on_identity(CALL_CLOSE, &identity));
}

EXPORT int getrlimit(__rlimit_resource_t resource, struct rlimit *ret) {
    if (!is_daemon_thread || resource != RLIMIT_NOFILE)
        return REAL(getrlimit)(resource, ret);
    lock();
    *ret = (struct rlimit){descriptor_limit, descriptor_limit};
    return (int)leave(0);
}

EXPORT void *malloc(size_t size) {
    allocations += is_daemon_thread;
    return REAL(malloc)(size);
}

EXPORT void *calloc(size_t n, size_t size) {
    allocations += is_daemon_thread;
    return REAL(calloc)(n, size);
}

EXPORT void *realloc(void *old, size_t size) {
    allocations += is_daemon_thread;
    return REAL(realloc)(old, size);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
