/* SPDX-License-Identifier: MIT */
#include "base.h"

#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

/* ThreadSanitizer would take our lock for one that orders the daemon's threads, and miss their
 * races. So it is told to look away while we hold it. These are NULL in any other build. */
__attribute__((weak, visibility("default"))) void AnnotateIgnoreSyncBegin(const char *, int),
    AnnotateIgnoreSyncEnd(const char *, int), AnnotateIgnoreWritesBegin(const char *, int),
    AnnotateIgnoreWritesEnd(const char *, int);

void lock(void) {
    if (AnnotateIgnoreSyncBegin) {
        AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    }
    pthread_mutex_lock(&mutex);
}

void unlock(void) {
    pthread_mutex_unlock(&mutex);
    if (AnnotateIgnoreSyncBegin) {
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
        AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
    }
}

void await_change(void) {
    pthread_cond_wait(&changed, &mutex);
}

void announce_change(void) {
    pthread_cond_broadcast(&changed);
}

void give_up(const char *lacking) {
    (void)fprintf(stderr, "The simulated kernel needs %s.\n", lacking);
    abort();
}

void *allocate(size_t size) {
    void *memory = REAL(calloc)(1, size);

    require(memory, "more memory");
    return memory;
}

void *resize(void *memory, size_t size) {
    memory = REAL(realloc)(memory, size);
    require(memory, "more memory");
    return memory;
}
