/* SPDX-License-Identifier: MIT */
#include "base/macro.h"

void closep(int *fd) {
    int saved = errno;

    if (*fd >= 0)
        (void)close(*fd);
    *fd = -1;
    errno = saved;
}

void *array_append(void *array_address, size_t *n, size_t size) {
    char *array;

    memcpy(&array, array_address, sizeof(array));
    /* The capacity is the next power of two, so the array is full when n is one, or is 0. */
    bool full = (*n & (*n - 1)) == 0;
    if (full) {
        array = reallocarray(array, *n > 0 ? *n * 2 : 1, size);
        if (!array)
            return NULL;
        memcpy(array_address, &array, sizeof(array));
    }
    return memset(array + (*n)++ * size, 0, size);
}
