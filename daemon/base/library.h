/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Libraries that only one process needs, or only some configurations, are loaded on demand: each
 * one costs memory on every host, used or not.
 *
 * FUNCTIONS(X) lists X(name) for each function. Once VARIABLE_load() has succeeded, they are called
 * as VARIABLE.name(). Any thread may load; it gives -ELIBACC if the library is not installed. */

#define LIBRARY_MEMBER(name) __typeof__(name) *name;
#define LIBRARY_NAME(name) #name,

#define DECLARE_LIBRARY(variable, FUNCTIONS)                                                 \
    extern struct variable##_functions { FUNCTIONS(LIBRARY_MEMBER) void *handle; } variable; \
    int variable##_load(void)

#define DEFINE_LIBRARY(variable, file, FUNCTIONS)                          \
    int variable##_load(void) {                                            \
        static const char *const names[] = {FUNCTIONS(LIBRARY_NAME) NULL}; \
        return library_load(file, names, &variable, &variable.handle);     \
    }                                                                      \
    struct variable##_functions variable

int library_load(const char *file, const char *const *names, void *functions, void **handle);
