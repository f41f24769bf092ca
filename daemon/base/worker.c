/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#include <assert.h>
#include <pthread.h>
#include <sys/eventfd.h>

#define STACK_SIZE ((size_t)512 << 10)

typedef TAILQ_HEAD(JobList, Job) JobList;

struct Workers {
    JobList finished;
    size_t pending;
    int wakeup;
    sd_event_source *source;
};

struct WorkQueue {
    Workers *workers;
    JobList jobs;
    bool draining;
    bool released;
};

/* Guards Workers.finished, every WorkQueue and Job.cancelled. Static, since a thread may still be
 * unlocking it when the loop has seen the last job and frees the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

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
        bool wanted = !job->cancelled;

        pthread_mutex_unlock(&lock);
        running_a_job = true;
        if (wanted)
            job->run(job);
        running_a_job = false;
        pthread_mutex_lock(&lock);
        TAILQ_INSERT_TAIL(&queue->workers->finished, job, link);
        (void)eventfd_write(queue->workers->wakeup, 1);
    }
    queue->draining = false;
    if (queue->released)
        free(queue);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Workers *workers = userdata;
    JobList finished = TAILQ_HEAD_INITIALIZER(finished);

    (void)eventfd_read(fd, &(eventfd_t){0});
    pthread_mutex_lock(&lock);
    TAILQ_CONCAT(&finished, &workers->finished, link);
    pthread_mutex_unlock(&lock);

    for (Job *job; (job = pop(&finished));) {
        workers->pending--;
        if (job->cancelled)
            job->discard(job);
        else
            job->done(job);
    }
    return 0;
}

int workers_new(sd_event *loop, Workers **ret) {
    AUTO_FREE Workers *workers = calloc(1, sizeof(Workers));
    if (!workers)
        return -ENOMEM;

    AUTO_CLOSE int wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (wakeup < 0)
        return -errno;

    int r = sd_event_add_io(loop, &workers->source, wakeup, EPOLLIN, on_finished, workers);
    if (r < 0)
        return r;
    TAILQ_INIT(&workers->finished);
    workers->wakeup = TAKE_FD(wakeup);
    *ret = TAKE_PTR(workers);
    return 0;
}

void workers_free(Workers *workers) {
    if (!workers)
        return;
    sd_event_source_unref(workers->source);
    closep(&workers->wakeup);
    free(workers);
}

size_t workers_pending(const Workers *workers) {
    return workers->pending;
}

WorkQueue *work_queue_new(Workers *workers) {
    WorkQueue *queue = calloc(1, sizeof(WorkQueue));

    if (queue) {
        queue->workers = workers;
        TAILQ_INIT(&queue->jobs);
    }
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
    queue->workers->pending++;
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    bool has_thread = queue->draining;
    queue->draining = true;
    pthread_mutex_unlock(&lock);

    if (!has_thread && !start_thread(queue))
        drain(queue);
}

void job_cancel(Job *job) {
    assert(!in_job() && job->discard);
    pthread_mutex_lock(&lock);
    job->cancelled = true;
    pthread_mutex_unlock(&lock);
}
