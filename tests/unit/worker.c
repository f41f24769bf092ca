/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#include <semaphore.h>
#include <stdatomic.h>

#include "base/duration.h"
#include "unit.h"

#define N_QUEUES 200
#define N_HANGING 40

typedef struct Task {
    Job job;
    size_t *count; /* of its queue's jobs that have run */
    size_t place;  /* what that was when this one ran */
} Task;

static sem_t gate;
static atomic_size_t n_hanging;
static usec_t hung_at[N_HANGING];

static void take_place(Job *job) {
    Task *task = CONTAINER_OF(job, Task, job);

    task->place = (*task->count)++;
}

static void hang(Job *job) {
    size_t place = n_hanging++;

    hung_at[place] = now_usec();
    while (sem_wait(&gate) < 0)
        continue;
}

static sd_event *start(void) {
    sd_event *loop = NULL;

    n_hanging = 0;
    assert_true(sem_init(&gate, 0, 0) == 0 && sd_event_new(&loop) >= 0 && workers_init(loop) >= 0);
    return loop;
}

#define RUN_UNTIL(loop, condition)                         \
    for (usec_t end_ = now_usec() + MINUTE; !(condition);) \
    assert_true(sd_event_run(loop, MSEC) >= 0 && now_usec() < end_)

static void stop(sd_event *loop) {
    for (size_t i = 0; i < N_QUEUES; i++)
        (void)sem_post(&gate);
    RUN_UNTIL(loop, workers_pending() == 0);
    workers_done();
    sd_event_unref(loop);
}

static void submit_alone(Job *job) {
    WorkQueue *queue = work_queue_new();

    work_queue_submit(queue, job);
    work_queue_release(queue);
}

TEST(each_queue_runs_all_its_jobs_in_order) {
    static Task tasks[10 * N_QUEUES];
    size_t counts[N_QUEUES] = {0}, submitted[N_QUEUES] = {0}, places[ELEMENTSOF(tasks)];
    WorkQueue *queues[N_QUEUES];
    sd_event *loop = start();

    FOREACH(queue, queues, N_QUEUES)
        *queue = work_queue_new();
    for (size_t i = 0; i < ELEMENTSOF(tasks); i++) {
        size_t queue = random_below(N_QUEUES);

        tasks[i] = (Task){{take_place}, &counts[queue], SIZE_MAX};
        places[i] = submitted[queue]++;
        work_queue_submit(queues[queue], &tasks[i].job);
    }
    FOREACH(queue, queues, N_QUEUES)
        work_queue_release(*queue);
    stop(loop);
    for (size_t i = 0; i < ELEMENTSOF(tasks); i++)
        assert_int_equal(tasks[i].place, places[i]);
}

TEST(jobs_that_hang_get_threads_by_degrees_and_hold_up_no_other_queue_for_good) {
    Job hanging[N_HANGING];
    size_t count = 0;
    Task last = {{take_place}, &count};
    sd_event *loop = start();
    usec_t began = now_usec();

    FOREACH(job, hanging, N_HANGING) {
        *job = (Job){hang};
        submit_alone(job);
    }
    submit_alone(&last.job);
    RUN_UNTIL(loop, workers_pending() == N_HANGING && n_hanging == N_HANGING);
    assert_int_equal(count, 1);
    stop(loop);
    assert_true(hung_at[4] >= began + 20 * MSEC && hung_at[32] >= began + SECOND);
}
