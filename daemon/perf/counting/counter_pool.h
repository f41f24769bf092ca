/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/counting/counter.h"

/* Devices that have a few counters for all users, and whose driver cannot multiplex them: it zeroes
 * a counter whenever the kernel takes it off the CPU. Their events are pinned, take a slot from the
 * device's pool, and rotate by being read, closed and opened again.
 *
 * Opening one pinned event makes the kernel reschedule the others, and so zeroes them too. The time
 * around each open therefore counts as not measured, and is estimated like a wait for a slot. */

/* Asks for a slot unless it has asked already, and sets the counter's state to match. */
int pool_request(Counter *counter);
/* Gives the slot, or the place in the queue, back. */
void pool_release(Counter *counter);
void pool_forget(Counter *counter);

void pool_account(Counter *counter, Reading reading);
/* After a read. False if it has closed the counter. */
bool pool_keep_open(Counter *counter);
/* The device had no counter free after all. */
void pool_refused(Counter *counter);

/* Around a job that opens pinned events. */
void pools_disturb(void);
void pools_settle(void);

/* Looks how many slots other programs have left, then lets waiters in. Not while counters are being
 * closed: they would pass for other programs'. */
void pools_rotate(WorkQueue *queue, usec_t slice_length);
