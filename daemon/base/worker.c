/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/loop.h"

#define STACK_SIZE ((size_t)512 << 10)

/* Of the threads whose jobs are younger than `age`, there are at most so many. A job that is older
 * than the first is presumably waiting in the kernel. One that is older than the second may hang
 * for good, and must not cost other queues their threads. */
static const struct {
    usec_t age;
    size_t threads;
} limits[] = {{20 * MSEC, 4}, {SECOND, 32}};

typedef TAILQ_HEAD(JobList, Job) JobList;

struct WorkQueue {
    JobList jobs;
    bool is_active; /* it is in `waiting`, or a thread runs one of its jobs */
    bool released;
    TAILQ_ENTRY(WorkQueue) link;
};

typedef struct Thread {
    usec_t job_started_at;
    LIST_ENTRY(Thread) link;
} Thread;

/* Guards the five that follow, every WorkQueue and Job.cancelled. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static JobList finished = TAILQ_HEAD_INITIALIZER(finished);
static TAILQ_HEAD(, WorkQueue) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static LIST_HEAD(, Thread) threads;
static size_t n_waiting;
static size_t n_starting; /* threads that are not in the list yet */

static size_t pending;
static int wakeup = -1;
static sd_event_source *wakeup_source, *timer;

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

static void wait_for_thread(WorkQueue *queue) {
    queue->is_active = true;
    TAILQ_INSERT_TAIL(&waiting, queue, link);
    n_waiting++;
}

/* Lets go of the lock meanwhile. Queues take turns, so that a long one holds up no other. */
static void run_next_job(void) {
    WorkQueue *queue = TAILQ_FIRST(&waiting);

    TAILQ_REMOVE(&waiting, queue, link);
    n_waiting--;
    Job *job = pop(&queue->jobs);
    bool wanted = job->run && !job->cancelled;

    pthread_mutex_unlock(&lock);
    running_a_job = true;
    if (wanted)
        job->run(job);
    running_a_job = false;
    pthread_mutex_lock(&lock);

    TAILQ_INSERT_TAIL(&finished, job, link);
    (void)eventfd_write(wakeup, 1);
    queue->is_active = false;
    if (!TAILQ_EMPTY(&queue->jobs))
        wait_for_thread(queue);
    else if (queue->released)
        free(queue);
}

static void *work(void *userdata) {
    Thread self;

    pthread_mutex_lock(&lock);
    n_starting--;
    LIST_INSERT_HEAD(&threads, &self, link);
    while (n_waiting > 0) {
        self.job_started_at = now_usec();
        run_next_job();
    }
    LIST_REMOVE(&self, link);
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool start_thread(void) {
    pthread_attr_t attributes;
    pthread_t thread;

    if (pthread_attr_init(&attributes) != 0)
        return false;
    (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    (void)pthread_attr_setstacksize(&attributes, STACK_SIZE);

    bool started = pthread_create(&thread, &attributes, work, NULL) == 0;
    (void)pthread_attr_destroy(&attributes);
    return started;
}

static bool may_start_thread(usec_t now) {
    FOREACH(limit, limits, ELEMENTSOF(limits)) {
        size_t n = n_starting;

        LIST_EACH(thread, &threads, link)
            n += now < thread->job_started_at + limit->age;
        if (n >= limit->threads)
            return false;
    }
    return true;
}

/* While some queue is left without a thread, the timer calls this again. */
static void start_threads(void) {
    pthread_mutex_lock(&lock);
    usec_t now = now_usec();
    while (n_waiting > n_starting && may_start_thread(now) && start_thread())
        n_starting++;
    while (n_waiting > 0 && n_starting == 0 && LIST_EMPTY(&threads))
        run_next_job();
    bool some_wait = n_waiting > n_starting;
    pthread_mutex_unlock(&lock);

    if (some_wait)
        timer_set(timer, now + limits[0].age);
}

static int on_timer(sd_event_source *source, uint64_t due, void *userdata) {
    start_threads();
    return 0;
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
    if (wakeup < 0)
        return -errno;

    int r = timer_new(loop, on_timer, NULL, &timer);
    return r < 0 ? r : sd_event_add_io(loop, &wakeup_source, wakeup, EPOLLIN, on_finished, NULL);
}

void workers_done(void) {
    assert(pending == 0);
    wakeup_source = sd_event_source_unref(wakeup_source);
    timer = sd_event_source_unref(timer);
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
    if (!queue->is_active)
        free(queue);
    pthread_mutex_unlock(&lock);
}

void work_queue_submit(WorkQueue *queue, Job *job) {
    assert(!in_job());
    pending++;
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&queue->jobs, job, link);
    bool needs_thread = !queue->is_active;
    if (needs_thread)
        wait_for_thread(queue);
    pthread_mutex_unlock(&lock);

    if (needs_thread)
        start_threads();
}

void job_cancel(Job *job) {
    assert(!in_job() && job->release);
    pthread_mutex_lock(&lock);
    job->cancelled = true;
    pthread_mutex_unlock(&lock);
}
