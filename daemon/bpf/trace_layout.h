/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/charge_layout.h"

/* What programs/trace.bpf.c shares with pmud.
 *
 * A tracer is the maps of one metric. The program is loaded once for each hook, with a HookSpec as
 * its constants, and the verifier removes what that leaves unused.
 *
 * Observations are added to rows. Each owner gets one at first sight, and so does each key of an
 * owner; a key that finds none free is added to its owner's. The machine is one owner, with row 0.
 * Rows exist once for each stripe, so that CPUs seldom share one. */

#define TESTS_MAX 8
#define FIELDS_MAX 4 /* after `by`, and after `on` */
#define TEXT_WORDS 8
#define KEY_WORDS 16

#define TRACE_BINS 258

/* In the table of owners, for one that nobody wants. */
#define ROW_IGNORED 0xffffffffU

/* Marks the number of a system call that was made through the 32-bit table, in an operand of 64
 * bits. */
#define SYSCALL_32_BIT (1ULL << 32)

typedef enum OperandKind {
    OPERAND_NONE,
    OPERAND_CONSTANT,      /* `addend` */
    OPERAND_CONTEXT,       /* in the record, the registers or the raw arguments; plus `addend` */
    OPERAND_USER_MEMORY,   /* at `addend` from the register at `offset` */
    OPERAND_THREAD,        /* the current one's number */
    OPERAND_THREAD_OR_CPU, /* the same, but it tells the idle tasks apart */
    OPERAND_SYSCALL, /* at `offset` - 1 in the task's registers; with 0, the second argument */
    /* The rest take `n_words` words. */
    OPERAND_BYTES,
    OPERAND_TEXT,
    OPERAND_DYNAMIC_TEXT,
    OPERAND_RELATIVE_TEXT,
} OperandKind;

typedef struct Operand {
    __u8 kind;
    __u8 bits, is_signed; /* of an integer: the low bits that mean something */
    __u8 word, n_words;   /* its place in a key */
    __u8 padding[3];
    __u32 offset, size;
    __s64 addend;
} Operand;

/* An integer passes if (value & mask) - low is `range` at most, or if it is a system call's and
 * equals words[0]. Anything else passes if it equals `words`. */
typedef struct Test {
    Operand operand;
    __u64 mask, low, range;
    __u64 fatal_outcome; /* with which the filter cannot pass; 2 if there is none */
    __u64 words[TEXT_WORDS];
} Test;

typedef enum Action {
    ACTION_OBSERVE,
    ACTION_START,
    ACTION_END,
    ACTION_ABANDON,   /* the span will not end */
    ACTION_WITNESS,   /* counts hits on the raw tracepoint, which the kernel does not skip */
    ACTION_CALIBRATE, /* see HookSpec.task_level */

    ACTION_TASK_WAKES,
    ACTION_TASK_SWITCH,
    ACTION_TASK_FLUSH,

    ACTION_REQUEST_MADE,
    ACTION_REQUEST_QUEUED, /* on a kernel that does not tell of the former */
    ACTION_REQUEST_MERGED,
    ACTION_REQUEST_REQUEUED,
    ACTION_REQUEST_DESCRIBED,
    ACTION_REQUEST_ISSUED,
} Action;

typedef enum OwnerKind {
    OWNER_MACHINE,
    OWNER_CGROUP,
    OWNER_NAME,
} OwnerKind;

/* The same for all hooks of a tracer. */
typedef struct TracerShape {
    __u32 owner_kind;
    __u32 n_owner_rows, n_rows; /* the owners' come first */
    __u32 n_stripes;            /* a power of 2 */
    __u32 key_words, match_words;
    __u32 has_value, has_bins;
    __u32 n_spans; /* that can be open */
    __u32 keeps_waiters;
    __u32 n_cpus, padding;
} TracerShape;

/* Where the kernel notes that a task is in a 32-bit system call: a 32-bit word that is not `native`
 * under the mask. */
typedef struct CompatFlag {
    __u32 in_task; /* else it is in the registers */
    __u32 offset, mask, native;
} CompatFlag;

#define WITNESSES_MAX 2

typedef struct HookSpec {
    TracerShape shape;
    __u32 action;
    __u32 witness; /* its number, from 1; 0 if it has none */
    /* A program is not told whether it runs in an interrupt. But a record starts with the address
     * of some registers, of which each CPU has one set for tasks and one for each kind of
     * interrupt, at the same place in a page on all CPUs. This is 1 more than that place for tasks,
     * or 0 if interrupts are not to be told apart. */
    __u32 task_level;
    __u16 n_keys, n_tests; /* with those that are for the other end of a span */
    __u32 sees_requests_made, padding;
    CompatFlag compat;
    Operand value, keys[FIELDS_MAX], matches[FIELDS_MAX];
    Test tests[TESTS_MAX];
    __u64 passes[(1 << TESTS_MAX) / 64]; /* a bit for each outcome of the tests */
    __u64 bounds[TRACE_BINS];
} HookSpec;

typedef struct RowKey {
    __u64 owner_row;
    __u64 words[KEY_WORDS];
} RowKey;

/* Sent when a row is taken. Like the maps' keys and values, it ends after the words in use. */
typedef struct RowNews {
    __u64 row;
    union {
        OwnerKey owner;
        RowKey key;
    };
} RowNews;

typedef enum Miss {
    MISS_UNFINISHED,
    MISS_NEGATIVE,
    MISS_UNREADABLE,
    MISS_DROPPED,
    MISS_NO_ROOM,
    N_KERNEL_MISSES,
} Miss;

/* The first kinds are noted in their owner's row, since they are no loss if nobody wants that. */
#define N_OWNED_MISSES MISS_DROPPED

/* The program adds to the bin, then to the sum, then to the count. So the three agree if the bins
 * add up to a count that was read before them. */
typedef struct TraceRow {
    __u64 count, sum;
    __u32 missed[N_OWNED_MISSES], padding;
    __u32 bins[TRACE_BINS]; /* only with has_bins */
} TraceRow;

/* Whom and what an observation is about. A span keeps it from its start. */
typedef struct Subject {
    __u64 time;
    __u32 outcomes; /* of the tests */
    __u16 in_interrupt, is_unreadable;
    OwnerKey owner;
    RowKey key;
} Subject;

/* What the map of spans has instead, for each task that has left a CPU or has been woken. */
typedef struct Waiter {
    __u64 since; /* 0 while it runs */
    __u64 is_preempted;
} Waiter;

typedef struct TraceCpu {
    __u64 missed[N_KERNEL_MISSES], unattributed;
    __u64 fired[WITNESSES_MAX], seen[WITNESSES_MAX];
    /* Spans. The first rises after the map has changed, and the second before. */
    __u64 opened, closed;
    __u64 is_muted; /* while another tracer counts the same */
    __u64 task_level;

    __u64 wait; /* 1 more than the nanoseconds for which the running task has waited; or 0 */
    __u64 idle_task, unknown_tasks;

    __u64 has_request;
    Subject request;
} __attribute__((aligned(64))) TraceCpu;
