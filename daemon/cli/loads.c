/* SPDX-License-Identifier: MIT */
#include "cli/loads.h"

#include <sys/mman.h>

#include "base/duration.h"

/* Long enough for many time slices of a multiplexed counter. Beside its 98 instructions that do
 * nothing, a turn takes two: one to count, and one to branch. */
#define TURNS 40000000
#define TURN_INSTRUCTIONS 100
#ifdef __s390__
#define TURN ".rept 98\nnopr %r7\n.endr"
#else
#define TURN ".rept 98\nnop\n.endr"
#endif

#define FAULT_PAGES 256
#define FAULT_ROUNDS 200

/* More than any one core's caches hold, and at most an eighth of the free memory. */
#define COPY_SIZE ((size_t)512 << 20)
#define COPIES 4

const char *const load_names[N_LOADS] = {"loop", "page faults", "memory copy"};

static void run_loop(Work *work) {
#pragma GCC unroll 1
    for (unsigned turn = TURNS; turn > 0; turn--)
        __asm__ volatile(TURN);
    work->instructions = (double)TURNS * TURN_INSTRUCTIONS;
    work->branches = TURNS;
}

static char *map(size_t size) {
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

static int run_faults(Work *work) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), size = FAULT_PAGES * page;

    for (int round = 0; round < FAULT_ROUNDS; round++) {
        char *memory = map(size);

        if (!memory)
            return -errno;
        (void)madvise(memory, size, MADV_NOHUGEPAGE);
        for (size_t offset = 0; offset < size; offset += page)
            ((volatile char *)memory)[offset] = 1;
        (void)munmap(memory, size);
    }
    work->page_faults = FAULT_PAGES * FAULT_ROUNDS;
    return 0;
}

static int run_copy(Work *work) {
    size_t free_memory = (size_t)sysconf(_SC_AVPHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    size_t size = MIN(COPY_SIZE, free_memory / 8);
    char *memory = map(2 * size);

    if (!memory)
        return -errno;
    memset(memory, 1, size);
    for (int copy = 0; copy < COPIES; copy++) {
        memcpy(memory + size, memory, size);
        __asm__ volatile("" : : "r"(memory) : "memory");
    }
    (void)munmap(memory, 2 * size);
    work->bytes_copied = (double)size * COPIES;
    return 0;
}

int load_run(Load load, Work *ret) {
    usec_t start = now_usec(), cpu_start = clock_usec(CLOCK_THREAD_CPUTIME_ID);
    int r = 0;

    *ret = (Work){0};
    if (load == LOAD_LOOP)
        run_loop(ret);
    else
        r = load == LOAD_FAULTS ? run_faults(ret) : run_copy(ret);
    ret->cpu_seconds = (double)(clock_usec(CLOCK_THREAD_CPUTIME_ID) - cpu_start) / SECOND;
    ret->seconds = MAX((double)(now_usec() - start) / SECOND, ret->cpu_seconds);
    return r;
}
