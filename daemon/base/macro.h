/* SPDX-License-Identifier: MIT */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Walks a pointer over the first n elements of an array. */
#define FOREACH(element, array, n) \
    for (__typeof__((array)[0]) *element = (array); element && element < (array) + (n); element++)

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(freep)
#define AUTO_CLOSE CLEANUP(closep)

/* Defines FUNCTIONp, for CLEANUP() on a pointer. */
#define DEFINE_CLEANUP(type, function)               \
    static inline void function##p(type **pointer) { \
        if (*pointer)                                \
            (void)function(*pointer);                \
    }

/* Hand ownership on: yield the value, and leave nothing for the variable's cleanup. */
#define TAKE_AND_LEAVE(variable, empty)           \
    __extension__({                               \
        __typeof__(variable) taken_ = (variable); \
        (variable) = (empty);                     \
        taken_;                                   \
    })
#define TAKE_PTR(variable) TAKE_AND_LEAVE(variable, NULL)
#define TAKE_FD(variable) TAKE_AND_LEAVE(variable, -1)
#define TAKE_STRUCT(variable) TAKE_AND_LEAVE(variable, (__typeof__(variable)){0})

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void closep(int *fd);

/* Adds a zeroed element to a heap array of n elements and yields its address, or NULL when memory
 * runs out. The array may move. Its capacity follows from n, so it must grow only this way. */
#define APPEND(array, n) ((__typeof__(array))array_append(&(array), &(n), sizeof(*(array))))
void *array_append(void *array_address, size_t *n, size_t size);
