/* SPDX-License-Identifier: MIT */
#include "perf/probe/go_table.h"

#define HEADER_SIZE 8
#define FLAG_ASSEMBLY 4
/* A frame that is opened later than this is not the prologue's, and some calls may pass it by. */
#define PROLOGUE_MAX 128

/* 0 beyond the table's end. */
static uint64_t read_number(const GoTable *table, uint64_t offset, size_t size) {
    uint64_t wide = 0;
    uint32_t narrow = 0;

    if (offset > table->size || size > table->size - offset)
        return 0;
    if (size == 1)
        return table->data[offset];
    memcpy(size == sizeof(wide) ? (void *)&wide : (void *)&narrow, table->data + offset, size);
    return wide | narrow;
}

static uint64_t header_word(const GoTable *table, size_t i) {
    return read_number(table, HEADER_SIZE + i * table->word_size, table->word_size);
}

/* Of an address, and of a record's offset in the index. */
static size_t field_size(const GoTable *table) {
    return table->release >= 18 ? 4 : table->word_size;
}

bool go_table_parse(const void *data, size_t size, GoTable *ret) {
    static const uint32_t layouts[][2] = {
        {0xfffffffb, 2}, {0xfffffffa, 16}, {0xfffffff0, 18}, {0xfffffff1, 20}};
    GoTable table = {data, size};

    FOREACH(layout, layouts, ELEMENTSOF(layouts))
        if (read_number(&table, 0, 4) == (*layout)[0])
            table.release = (*layout)[1];
    table.instruction_size = (uint8_t)read_number(&table, 6, 1);
    table.word_size = (uint8_t)read_number(&table, 7, 1);
    if (table.release == 0 || (table.word_size != 4 && table.word_size != 8))
        return false;

    size_t first = table.release >= 18 ? 3 : 2;
    table.index = HEADER_SIZE + table.word_size;
    if (table.release >= 18)
        table.text_start = header_word(&table, 2);
    if (table.release >= 16) {
        table.names = header_word(&table, first);
        table.steps = header_word(&table, first + 3);
        table.index = table.records = header_word(&table, first + 4);
    }
    if (table.index > size ||
        header_word(&table, 0) >= (size - table.index) / (2 * field_size(&table)))
        return false;
    table.n_functions = (size_t)header_word(&table, 0);
    *ret = table;
    return true;
}

uint64_t go_table_address(const GoTable *table, size_t i) {
    size_t size = field_size(table);

    return table->text_start + read_number(table, table->index + 2 * i * size, size);
}

static uint64_t take_varint(const GoTable *table, uint64_t *offset) {
    uint64_t value = 0, byte = 0x80;

    for (unsigned shift = 0; (byte & 0x80) && shift < 35; shift += 7) {
        byte = read_number(table, (*offset)++, 1);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* The frame's size is given in steps: a change, and for how many instructions that holds. The
 * first stretch ends with the instruction that opens the frame. Without a frame there is no check.
 * Where instructions have one size that one is taken, since the next may be the head of a loop;
 * elsewhere the next is still the prologue's. */
static uint64_t find_frame(const GoTable *table, uint64_t steps) {
    (void)take_varint(table, &steps);
    uint64_t length = take_varint(table, &steps) * table->instruction_size;

    if (take_varint(table, &steps) == 0 || length == 0 || length > PROLOGUE_MAX)
        return 0;
    return table->instruction_size == 4 ? length - 4 : length;
}

bool go_table_function(const GoTable *table, size_t i, GoFunction *ret) {
    size_t size = field_size(table);
    uint64_t fields =
        table->records + read_number(table, table->index + (2 * i + 1) * size, size) + size;
    uint64_t name = table->names + read_number(table, fields, 4);
    uint64_t steps = read_number(table, fields + 12, 4);
    uint64_t flags = read_number(table, fields + (table->release >= 20 ? 37 : 33), 1);

    if (fields >= table->size || name >= table->size ||
        !memchr(table->data + name, '\0', table->size - name))
        return false;
    *ret = (GoFunction){(const char *)table->data + name, go_table_address(table, i),
                        .takes_registers = table->release >= 18 && !(flags & FLAG_ASSEMBLY)};
    ret->once_per_call = ret->entry + (steps == 0 ? 0 : find_frame(table, table->steps + steps));
    return true;
}

bool go_table_find(const GoTable *table, uint64_t address, GoFunction *ret) {
    size_t low = 0, high = table->n_functions;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (go_table_address(table, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && go_table_address(table, low - 1) == address &&
           go_table_function(table, low - 1, ret);
}
