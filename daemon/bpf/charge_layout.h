/* SPDX-License-Identifier: MIT */
#pragma once

#include <linux/types.h>

/* The memory that programs/charge.bpf.c shares with pmud.
 *
 * An owner is a cgroup or a command's name. One that has a slot has a row of words for each CPU. A
 * column is an event: the program reads its counter on this CPU, and adds what is new to a word of
 * the running task's rows. Words come in blocks, each a map of its own, so that more can be added.
 */

#define CHARGE_COLUMNS 128
#define BLOCK_WORDS 8
#define CHARGE_BLOCKS 32
#define CHARGE_WORDS ((size_t)CHARGE_BLOCKS * BLOCK_WORDS)

#define NO_WORD 0xffff
#define NO_SLOT 0xffffffffU

/* A name always ends in a 0, and a cgroup's key in a 1. */
#define OWNER_NAME_SIZE 16
typedef union OwnerKey {
    char name[OWNER_NAME_SIZE];
    __u64 cgroup_id;
} OwnerKey;

/* Sent when an owner is first seen. */
typedef struct Announcement {
    OwnerKey key;
    __u32 slot;
    __u32 only_wakes; /* it names no owner: a cgroup has been made, and its record should be read */
} Announcement;

typedef struct ChargeControl {
    __u32 n_cpus, n_columns;
    __u8 by_cgroup, by_name;
    __u16 time_word; /* gets the nanoseconds on the CPU */
    __u32 padding;
    __u64 lost; /* charges for which not even the owner could be noted */
    struct {
        __u16 count_word;
        __u16 missed_word; /* gets the nanoseconds for which the event had no counter */
    } columns[CHARGE_COLUMNS];
} ChargeControl;

typedef struct LastReading {
    __u64 count, enabled, running;
    /* Each counter gets a new epoch, whose first reading is a baseline. 0 means no counter. */
    __u32 wanted_epoch, epoch;
} LastReading;

typedef struct ChargeCpu {
    __u32 n_users;  /* pmud's; with none, nothing is charged here */
    __u32 renaming; /* pmud_rename is at work here */
    __u64 time;
    LastReading columns[CHARGE_COLUMNS];
} ChargeCpu;

/* One cache line. A block's rows are in the order of their slots, and within that of their CPUs. */
typedef struct ChargeRow {
    __u64 words[BLOCK_WORDS];
} ChargeRow;
