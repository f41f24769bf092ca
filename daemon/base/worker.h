/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

/* Runs calls that may be slow, or never return, away from the event loop. A queue runs its jobs in
 * order. All queues share a few threads, which exist only while there are jobs. A thread whose job
 * is slow gets a substitute, so that no queue holds up the others for long. All functions are for
 * the loop's thread. */

typedef struct WorkQueue WorkQueue;

/* Embedded in a struct that holds everything that `run` touches, since its sender may be gone by
 * then. Each function is optional. */
typedef struct Job Job;
struct Job {
    void (*run)(Job *job);     /* on a worker thread */
    void (*done)(Job *job);    /* afterwards, on the loop's, unless the job was cancelled */
    void (*release)(Job *job); /* last of all, in either case; a job needs it to be cancelled */
    bool cancelled;
    TAILQ_ENTRY(Job) link;
};

/* Whether the caller is inside some job's `run`. */
bool in_job(void);

/* Once for the process, before the first job. */
int workers_init(sd_event *loop);
/* Only when no job is left. */
void workers_done(void);

/* Jobs that have been submitted, and have not ended. */
size_t workers_pending(void);

/* NULL when memory runs out. */
WorkQueue *work_queue_new(void);
/* Jobs already in it still run. Takes NULL. */
void work_queue_release(WorkQueue *queue);

/* Cannot fail: if there is no thread and none can be had, the job runs on this one. `done` always
 * comes later. */
void work_queue_submit(WorkQueue *queue, Job *job);

/* The one way to give up on a job that has not ended: its sender will not hear of it again. If it
 * is already running, it runs to its end. A job that has to be finished is never cancelled, and
 * keeps what it needs alive instead. */
void job_cancel(Job *job);

/* The same for a pointer, which may be NULL and is cleared, to a struct with a member `job`. */
#define CANCEL_JOB(pointer) ((pointer) ? job_cancel(&TAKE_PTR(pointer)->job) : (void)0)
