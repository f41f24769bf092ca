/* SPDX-License-Identifier: MIT */
/* The scripted clock, in nanoseconds. It moves only while no thread of the sampler has work. */
#pragma once

#include "base.h"

/* Maps the file that holds the time, which the web process maps too. */
void clock_attach(const char *path);
bool clock_is_attached(void);

/* This alone needs no lock. */
uint64_t clock_now(void);

/* A timer is a real timerfd that is never armed, and is made readable when its time has come. */
void timer_set(int fd, uint64_t due, uint64_t period);
void timer_forget(int fd);
void timers_fire(void);

/* The clock stands still from the start of a thread to its end, but for the two waits below. */
void thread_started(void);
void thread_ended(void);

/* Waits until the epoll descriptor has events, or until the deadline. */
void clock_idle(int epoll, uint64_t deadline);

/* Waits until the deadline, or until clock_interrupt() names the same cause. */
void clock_sleep(uint64_t deadline, const void *cause);
void clock_interrupt(const void *cause);
size_t clock_sleepers(void);

/* Returns once the sampler has done all that it can do at this time. */
void clock_settle(void);

/* Goes from one deadline to the next, and lets the sampler settle at each. */
void clock_run(uint64_t duration);
