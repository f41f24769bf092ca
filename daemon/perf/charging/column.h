/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/cpuset.h"
#include "bpf/charge.h"
#include "perf/counting/counter.h"

/* A column is one event as the BPF programs charge it: its words in each row, and on each CPU the
 * machine-wide counter that they read. It is a shared resource. */

/* A counter that the programs read. It follows that counter through closing and reopening. */
typedef struct Tap {
    struct Column *column;
    Lease lease;
    ResourceUser user;
    unsigned n_users;
    bool is_counted; /* among its CPU's users */
    bool has_been_out;
    uint64_t id; /* of the event that is in the map; 0 if none is */
    int error;   /* of putting it there */
} Tap;

/* What each column and word of the programs is used for. */
typedef enum Use {
    USE_FREE,
    USE_TAKEN,
    USE_LEAVING, /* the programs may still add to it, so it is free after the next drain */
} Use;

/* All columns of one charger. */
typedef struct Columns {
    Resource *charger;
    size_t n_cpus;
    const ChargePrograms *programs; /* NULL until they are loaded */
    size_t n_blocks;
    LIST_HEAD(, Column) list;
    uint8_t column_uses[CHARGE_COLUMNS], word_uses[CHARGE_WORDS];
    size_t n_timed; /* the columns that need the word for time */
    uint16_t time_word;
    uint32_t epochs;
    bool need_baseline;   /* some counter is new, and counts only from the next drain */
    CpuSet doubtful_cpus; /* they may have been offline; the charger takes them out */
} Columns;

typedef struct Column {
    Resource resource;
    Columns *columns;
    int index; /* -1 if there was no room for it */
    uint16_t count_word, missed_word;
    bool is_timed;
    bool is_installed; /* the programs have its words, and know of it */
    Tap *taps;         /* for each CPU */
    LIST_ENTRY(Column) link;
} Column;

void columns_init(Columns *columns, Resource *charger, size_t n_cpus);
size_t columns_blocks_wanted(const Columns *columns);
/* The programs have been loaded, or have more blocks. */
void columns_install(Columns *columns, const ChargePrograms *programs, size_t n_blocks);
void columns_end_drain(Columns *columns);

/* `group_key` is as for counter_lease(). */
int column_lease(Lease *lease, Columns *columns, ResourceUser *user, const EventCode *code,
                 const char *group_key);

/* Each user of a column does these for each of its CPUs. */
void column_tap(Column *column, Counter *counter);
void column_untap(Column *column, int cpu);
