/* SPDX-License-Identifier: MIT */
#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>

static void *find_functions(const char *file, const char *const *names, char *functions) {
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);

    for (; library && *names; names++) {
        void *symbol = dlsym(library, *names);
        if (!symbol)
            return NULL;
        functions = mempcpy(functions, &symbol, sizeof(symbol));
    }
    return library;
}

int library_load(const char *file, const char *const *names, void *functions, void **handle) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&lock);
    if (!*handle)
        *handle = find_functions(file, names, functions);
    int r = *handle ? 0 : -ELIBACC;
    pthread_mutex_unlock(&lock);
    return r;
}
