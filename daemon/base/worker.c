/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#define STACK_SIZE ((size_t)512 << 10)

typedef TAILQ_HEAD(JobList, Job) JobList;

struct WorkQueue {
    JobList jobs;
    bool draining;
    bool released;
};

/* Guards `finished`, every WorkQueue and Job.cancelled. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static JobList finished = TAILQ_HEAD_INITIALIZER(finished);
static size_t pending;
static int wakeup = -1;
static sd_event_source *wakeup_source;

static _Thread_local bool running_a_job;

bool in_job(void) {
    return running_a_job;
}

static Job *pop(JobList *list) {
    Job *job = TAILQ_FIRST(list);

    if (job)
        TAILQ_REMOVE(list, job, link);
    return job;
}

static void *drain(void *userdata) {
    WorkQueue *queue = userdata;

    pthread_mutex_lock(&lock);
    for (Job *job; (job = pop(&queue->jobs));) {
        bool wanted = job->run && !job->cancelled;

        pthread_mutex_unlock(&lock);
        running_a_job = true;
        if (wanted)
            job->run(job);
        running_a_job = false;
        pthread_mutex_lock(&lock);
        TAILQ_INSERT_TAIL(&finished, job, link);
        (void)eventfd_write(wakeup, 1);
    }
    queue->draining = false;
    if (queue->released)
        free(queue);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    JobList jobs = TAILQ_HEAD_INITIALIZER(jobs);

    (void)eventfd_read(fd, &(eventfd_t){0});
    pthread_mutex_lock(&lock);
    TAILQ_CONCAT(&jobs, &finished, link);
    pthread_mutex_unlock(&lock);

    for (Job *job; (job = pop(&jobs));) {
        void (*release)(Job *) = job->release; /* without it, `done` may free the job */

        pending--;
        if (job->done && !job->cancelled)
            job->done(job);
        if (release)
            release(job);
    }
    return 0;
}

int workers_init(sd_event *loop) {
    wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return wakeup < 0 ? -errno
                      : sd_event_add_io(loop, &wakeup_source, wakeup, EPOLLIN, on_finished, NULL);
}

void workers_done(void) {
    assert(pending == 0);
    wakeup_source = sd_event_source_unref(wakeup_source);
    closep(&wakeup);
}

size_t workers_pending(void) {
    return pending;
}

WorkQueue *work_queue_new(void) {
    WorkQueue *queue = calloc(1, sizeof(WorkQueue));

    if (queue)
        TAILQ_INIT(&queue->jobs);
    return queue;
}

void work_queue_release(WorkQueue *queue) {
    if (!queue)
        return;
    pthread_mutex_lock(&lock);
    queue->released = true;
    if (!queue->draining)
        free(queue);
    pthread_mutex_unlock(&lock);
}

static bool start_thread(WorkQueue *queue) {
    pthread_attr_t attributes;
    pthread_t thread;

    if (pthread_attr_init(&attributes) != 0)
        return false;
    (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    (void)pthread_attr_setstacksize(&attributes, STACK_SIZE);

    bool started = pthread_create(&thread, &attributes, drain, queue) == 0;
    (void)pthread_attr_destroy(&attributes);
    return started;
}

void work_queue_submit(WorkQueue *queue, Job *job) {
    assert(!in_job());
    pending++;
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    bool has_thread = queue->draining;
    queue->draining = true;
    pthread_mutex_unlock(&lock);

    if (!has_thread && !start_thread(queue))
        drain(queue);
}

void job_cancel(Job *job) {
    assert(!in_job() && job->release);
    pthread_mutex_lock(&lock);
    job->cancelled = true;
    pthread_mutex_unlock(&lock);
}
