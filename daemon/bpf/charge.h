/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"
#include "bpf/charge_layout.h"

/* The programs that charge counts to tasks, and their maps. Nothing is pinned, so all of it ends
 * with its descriptors, even after kill -9. What may take long is marked as being for a worker. */

/* Beside the owners with slots, the programs' table holds those that nobody wants. */
#define IGNORED_MAX 6144

/* Other programs have these only find out what owners are called, which costs a switch nothing. */
typedef enum ChargeTask {
    TASK_CHARGE,
    TASK_NAME_CGROUPS,
    TASK_NAME_PROCESSES,
} ChargeTask;

typedef struct ChargeSizes {
    uint32_t n_cpus, n_slots, n_owners;
    ChargeTask task;
} ChargeSizes;

typedef struct ChargePrograms {
    ChargeSizes sizes;
    ChargeControl *control;
    ChargeCpu *cpus;
    ChargeRow *blocks[CHARGE_BLOCKS];
    int news_fd;      /* readable while there are announcements */
    int processes_fd; /* the map of their names */
    struct ChargeHandles *handles;
} ChargePrograms;

/* For a worker. NULL if the programs load here, with a JIT if that is needed, and else why not. */
Failure *charge_check(bool needs_jit);

/* For a worker. Loads the programs with one block, and attaches them. All slots are free. */
int charge_load(ChargeSizes sizes, ChargePrograms **ret);
void charge_unload(ChargePrograms *programs);

/* For a worker. Makes the block that follows the last; the caller stores it in `blocks`. */
int charge_add_block(const ChargePrograms *programs, size_t number, ChargeRow **ret);

/* The map holds the counter open until it is replaced, or taken out with a descriptor of -1. */
int charge_set_counter(const ChargePrograms *programs, int cpu, unsigned column, int fd);

/* Charges the task that is on the CPU. What the programs began there before has ended after it. */
void charge_flush(const ChargePrograms *programs, int cpu);

typedef void (*NewsHandler)(const Announcement *news, void *userdata);
void charge_take_news(const ChargePrograms *programs, NewsHandler handler, void *userdata);

/* For an owner that has been announced. One that is forgotten is announced again when it runs. */
void charge_set_slot(const ChargePrograms *programs, const OwnerKey *key, uint32_t slot);
void charge_forget(const ChargePrograms *programs, const OwnerKey *key);

/* NO_SLOT if none is free. A slot's rows must be empty when it is freed. */
uint32_t charge_take_slot(const ChargePrograms *programs);
void charge_free_slot(const ChargePrograms *programs, uint32_t slot);

/* Any thread. Names a process that has several threads. */
void charge_name_process(const ChargePrograms *programs, pid_t pid, const char *name);
