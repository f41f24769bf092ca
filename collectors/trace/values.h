/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/event/format.h"

/* What the values of a field are called, in labels and in filters. */

typedef enum Naming {
    NAMING_NUMBER,
    NAMING_TEXT,
    NAMING_IP_ADDRESS,
    NAMING_KERNEL, /* by the names in its RecordField */
    NAMING_DEVICE,
    NAMING_RESULT, /* a negative errno as -ENOENT */
    NAMING_ERRNO,  /* the same as ENOENT */
    NAMING_SIGNAL,
    NAMING_SYSCALL,
    NAMING_OPERATION, /* of a block request, from its letters */
} Naming;

typedef struct ValueType {
    Naming naming;
    bool is_signed;
    const RecordField *field; /* NULL unless it is a tracepoint's */
} ValueType;

/* Pure. */
Naming naming_of(const RecordField *field);

/* For a worker, before the other two are used with NAMING_SYSCALL. Gives -ELIBACC without
 * libseccomp, which has the names. */
int load_syscall_names(void);

/* A value without a name is written as a number. `words` are those of a key. For the caller to
 * free; NULL when memory runs out. */
char *value_format(const ValueType *type, const uint64_t *words, const char *sysfs);

__extension__ typedef __int128 WideInteger;

/* Takes an integer's number or name; false if it is neither. */
bool value_parse(const ValueType *type, const char *text, const char *sysfs, WideInteger *ret);

/* Its value as the programs see it there, or 0 if that table has no such name. */
uint64_t syscall_of_32_bit_table(const char *name);
