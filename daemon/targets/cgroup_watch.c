/* SPDX-License-Identifier: MIT */
#include "targets/cgroup_watch.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/inotify.h>

#include "base/index.h"
#include "base/loop.h"

/* The kernel gives one number for each directory, however often it is watched. It does not end the
 * watch of a removed cgroup, so the last user has to. */
typedef struct Watched {
    IndexKey key;
    int number;
    size_t users;
} Watched;

static int compare_numbers(const void *a, const void *b) {
    return *(const int *)((const IndexKey *)a)->data - *(const int *)((const IndexKey *)b)->data;
}

static _Atomic int inotify = -1;
static _Atomic uint64_t changes;
static sd_event_source *source;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Index watched = {.compare = compare_numbers};

static int on_events(sd_event_source *io, int fd, uint32_t events, void *timer) {
    _Alignas(struct inotify_event) char chunk[16384];
    ssize_t n = read(fd, chunk, sizeof(chunk));

    for (ssize_t offset = 0; offset < n;) {
        const struct inotify_event *event = (const void *)(chunk + offset);

        if (!(event->mask & IN_IGNORED)) {
            changes++;
            timer_set(timer, 0);
            break;
        }
        offset += (ssize_t)(sizeof(*event) + event->len);
    }
    return 0;
}

static void start(sd_event_source *timer) {
    AUTO_CLOSE int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

    if (fd >= 0 && sd_event_add_io(sd_event_source_get_event(timer), &source, fd, EPOLLIN,
                                   on_events, timer) >= 0)
        inotify = TAKE_FD(fd);
}

/* A scan that has been cancelled may still be adding watches. */
static void stop(void) {
    source = sd_event_source_disable_unref(source);
    pthread_mutex_lock(&lock);
    (void)close(inotify);
    inotify = -1;
    pthread_mutex_unlock(&lock);
}

void cgroup_watch_hold(bool *holds, bool wanted, sd_event_source *timer) {
    static size_t n_holders;

    n_holders = n_holders - *holds + wanted;
    *holds = wanted;
    if (n_holders > 0 && !source)
        start(timer);
    else if (n_holders == 0 && source)
        stop();
}

void cgroup_watches_begin(CgroupWatches *watches) {
    watches->complete = inotify >= 0;
    watches->changes = changes;
}

static void let_go(Watched *directory) {
    assert(directory);
    if (--directory->users > 0)
        return;
    (void)inotify_rm_watch(inotify, directory->number);
    index_remove(&watched, &directory->key);
    free(directory);
}

static Watched *take(int number) {
    Watched *directory = INDEX_FIND(&watched, &number, Watched, key);

    if (!directory && (directory = malloc(sizeof(Watched)))) {
        *directory = (Watched){{.data = &directory->number}, number};
        if (index_add(&watched, &directory->key) < 0)
            free(TAKE_PTR(directory));
    }
    if (directory)
        directory->users++;
    else
        (void)inotify_rm_watch(inotify, number);
    return directory;
}

void cgroup_watches_add(CgroupWatches *watches, const char *path) {
    if (!watches->complete)
        return;

    pthread_mutex_lock(&lock);
    int number = inotify_add_watch(inotify, path, IN_CREATE | IN_DELETE | IN_MOVE | IN_ONLYDIR);
    bool is_gone = number < 0 && errno == ENOENT;
    Watched *directory = number >= 0 ? take(number) : NULL;
    int *slot = directory ? APPEND(watches->items, watches->n) : NULL;
    if (slot)
        *slot = number;
    else if (directory)
        let_go(directory);
    pthread_mutex_unlock(&lock);
    watches->complete = slot || is_gone;
}

bool cgroup_watches_have_fired(const CgroupWatches *watches) {
    return watches->complete && watches->changes != changes;
}

void cgroup_watches_done(CgroupWatches *watches) {
    pthread_mutex_lock(&lock);
    FOREACH(number, watches->items, watches->n)
        let_go(INDEX_FIND(&watched, number, Watched, key));
    pthread_mutex_unlock(&lock);
    free(watches->items);
    *watches = (CgroupWatches){0};
}
