/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* The table of functions that Go's runtime keeps in every program, stripped or not. Pure. */

typedef struct GoTable {
    const uint8_t *data; /* borrowed */
    size_t size;
    unsigned release;    /* the first that had this layout: 2, 16, 18 or 20 */
    uint64_t text_start; /* from 18 on, what addresses count from; 0 if the table does not say */
    size_t n_functions;
    uint8_t word_size, instruction_size;
    uint64_t names, steps, index, records; /* where these parts are */
} GoTable;

typedef struct GoFunction {
    const char *name;
    uint64_t entry;
    /* A function checks its stack first, and starts again when that has grown or when it was asked
     * to yield. This is an instruction after the check, at which the arguments are still in place.
     */
    uint64_t once_per_call;
    bool takes_registers;
} GoFunction;

/* False if the layout is not known. */
bool go_table_parse(const void *data, size_t size, GoTable *ret);

/* Where a function starts, or with n_functions where the last one ends. */
uint64_t go_table_address(const GoTable *table, size_t i);
/* False if its record is damaged. */
bool go_table_function(const GoTable *table, size_t i, GoFunction *ret);
/* False unless one starts at the address. */
bool go_table_find(const GoTable *table, uint64_t address, GoFunction *ret);
