/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"

/* Turns a PMU's terms into the bits of a perf_event_attr. Does no I/O. */

#define N_CONFIGS 4
/* What the name of an event, a PMU or a term may hold, globs included. */
#define EVENT_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.*?[]!"

typedef struct Encoding {
    uint32_t type;
    uint64_t config[N_CONFIGS];
} Encoding;

/* The bits that a term's value fills, from the lowest up. */
typedef struct Field {
    unsigned word;
    uint64_t mask;
} Field;

/* Parses the text of a sysfs format file, such as "config1:1,6-10,44". */
int field_parse(const char *text, Field *ret);

/* Knows the terms config to config3, which every PMU has and which each fill a whole word. */
bool field_builtin(const char *name, Field *ret);

/* Sets the value's bits, and clears none. -ERANGE if it does not fit. */
int field_apply(Field field, uint64_t value, Encoding *encoding);
uint64_t field_maximum(Field field);

/* Appends the terms of "a=1,b,c='x y'". Each is an item with a name; a bare term has no text. */
int terms_parse(const char *text, List *terms, Error *error);
