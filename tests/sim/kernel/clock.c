/* SPDX-License-Identifier: MIT */
#include "clock.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

typedef struct Timer {
    int fd;
    uint64_t due, period;
    LIST_ENTRY(Timer) link;
} Timer;

typedef struct Sleeper {
    uint64_t due;
    const void *cause;
    bool woken;
    TAILQ_ENTRY(Sleeper) link;
} Sleeper;

static _Atomic uint64_t *now;
static LIST_HEAD(, Timer) timers;
static TAILQ_HEAD(, Sleeper) sleepers = TAILQ_HEAD_INITIALIZER(sleepers);
static unsigned busy_threads;

/* While the loop is idle, this is what would wake it: its epoll descriptor and its timeout. */
static struct pollfd wakers[2] = {{-1, POLLIN}, {-1, POLLIN}};

void clock_attach(const char *path) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *memory = mmap(NULL, sizeof(*now), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    require(memory != MAP_FAILED, "the clock's file");
    REAL(close)(fd);
    now = memory;
}

bool clock_is_attached(void) {
    return now;
}

uint64_t clock_now(void) {
    return *now;
}

static Timer *find_timer(int fd) {
    Timer *timer;

    LIST_FOREACH(timer, &timers, link)
        if (timer->fd == fd)
            break;
    return timer;
}

/* The real timer expires a moment after it is set. Until then the loop would still look idle. */
static void fire(Timer *timer) {
    timer->due = timer->period > 0 ? *now + timer->period : NEVER;
    REAL(timerfd_settime)(timer->fd, TFD_TIMER_ABSTIME, &(struct itimerspec){{0}, {0, 1}}, NULL);
    (void)poll(&(struct pollfd){timer->fd, POLLIN}, 1, -1);
}

void timer_set(int fd, uint64_t due, uint64_t period) {
    Timer *timer = find_timer(fd);

    if (!timer) {
        timer = allocate(sizeof(Timer));
        timer->fd = fd;
        LIST_INSERT_HEAD(&timers, timer, link);
    }
    timer->due = due;
    timer->period = period;
    if (due <= *now)
        fire(timer);
    else
        REAL(timerfd_settime)(fd, 0, &(struct itimerspec){0}, NULL);
}

void timer_forget(int fd) {
    Timer *timer = find_timer(fd);

    if (timer)
        LIST_REMOVE(timer, link);
    free(timer);
}

void timers_fire(void) {
    Timer *timer;

    LIST_FOREACH(timer, &timers, link)
        if (timer->due <= *now)
            fire(timer);
}

void thread_started(void) {
    busy_threads++;
}

void thread_ended(void) {
    if (--busy_threads == 0)
        announce_change();
}

/* It polls and takes no event, so that the loop never looks idle with work in its hands. */
void clock_idle(int epoll, uint64_t deadline) {
    static int timeout = -1;

    if (deadline != NEVER && timeout < 0)
        timeout = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (timeout >= 0)
        timer_set(timeout, deadline, 0);
    wakers[0].fd = epoll;
    wakers[1].fd = timeout;
    thread_ended();
    unlock();
    (void)poll((struct pollfd[]){{epoll, POLLIN}, {timeout, POLLIN}}, 2, -1);
    lock();
    thread_started();
    wakers[0].fd = wakers[1].fd = -1;
}

void clock_sleep(uint64_t deadline, const void *cause) {
    Sleeper sleeper = {deadline, cause};

    TAILQ_INSERT_TAIL(&sleepers, &sleeper, link);
    thread_ended();
    while (!sleeper.woken)
        await_change();
    TAILQ_REMOVE(&sleepers, &sleeper, link);
}

/* The thread counts as busy from here on, although it has yet to get the lock. */
static void wake(Sleeper *sleeper) {
    sleeper->woken = true;
    thread_started();
    announce_change();
}

void clock_interrupt(const void *cause) {
    Sleeper *sleeper;

    TAILQ_FOREACH(sleeper, &sleepers, link)
        if (sleeper->cause == cause && !sleeper->woken)
            wake(sleeper);
}

size_t clock_sleepers(void) {
    const Sleeper *sleeper;
    size_t n = 0;

    TAILQ_FOREACH(sleeper, &sleepers, link)
        n++;
    return n;
}

void clock_settle(void) {
    while (busy_threads > 0 || poll(wakers, ELEMENTSOF(wakers), 0) > 0)
        await_change();
}

/* Slow calls that end at the same time return one by one, and before any timer of that time. */
static bool take_step(uint64_t end) {
    Sleeper *sleeper, *first = NULL;
    const Timer *timer;
    uint64_t due = NEVER;

    LIST_FOREACH(timer, &timers, link)
        if (timer->due < due)
            due = timer->due;
    TAILQ_FOREACH(sleeper, &sleepers, link)
        if (first ? sleeper->due < due : sleeper->due <= due) {
            first = sleeper;
            due = sleeper->due;
        }
    if (due > end)
        return false;
    *now = due;
    if (first)
        wake(first);
    else
        timers_fire();
    return true;
}

void clock_run(uint64_t duration) {
    uint64_t end = *now + duration;

    while (take_step(end))
        clock_settle();
    *now = end;
}
