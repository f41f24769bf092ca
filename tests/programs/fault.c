/* SPDX-License-Identifier: MIT */
/* Preloaded, it fails one allocation, perf_event_open, bpf or read in the sampler. The file
 * FAULT_FILE holds a 64-bit count of such calls; the one that brings it from 1 to 0 fails. A second
 * count rises with each allocation. While a third is not 0, only the first call from each stack
 * counts, until that number changes. */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REAL(name)                          \
    __extension__({                         \
        static void *real;                  \
        if (!real)                          \
            real = dlsym(RTLD_NEXT, #name); \
        (__typeof__(name) *)real;           \
    })

static struct { _Atomic int64_t countdown, allocations, turn; } * counts;
static _Thread_local bool spared;

__attribute__((constructor)) static void start(void) {
    const char *path = getenv("FAULT_FILE");

    if (!path || strcmp(program_invocation_name, "pmud-web") == 0)
        return;
    (void)backtrace((void *[1]){NULL}, 1); /* the first call loads a library */
    int fd = open(path, O_RDWR);
    counts = mmap(NULL, sizeof(*counts), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
}

/* The dynamic linker ends the program if it has no memory for a library's thread-local data. */
static bool is_in_linker(const void *address) {
    return (uintptr_t)address - getauxval(AT_BASE) < (256 << 10);
}

static bool is_passed_over(void) {
    static _Atomic uint64_t seen[1 << 20];
    uint64_t hash = (uint64_t)counts->turn;
    void *frames[64];

    if (hash == 0)
        return false;
    spared = true;
    int n = backtrace(frames, 64);
    spared = false;
    for (int i = 0; i < n; i++) {
        if (i < 5 && is_in_linker(frames[i]))
            return true;
        hash = (hash ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15;
    }
    return atomic_exchange(&seen[hash >> 44], hash) == hash;
}

static bool fails(int error) {
    if (!counts || spared || is_passed_over())
        return false;
    counts->allocations += error == ENOMEM;
    if (counts->countdown-- != 1)
        return false;
    errno = error;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size) {
    return fails(ENOMEM) ? NULL : REAL(malloc)(size);
}

void *calloc(size_t n, size_t size) {
    return fails(ENOMEM) ? NULL : REAL(calloc)(n, size);
}

void *realloc(void *old, size_t size) {
    return size > 0 && fails(ENOMEM) ? NULL : REAL(realloc)(old, size);
}

ssize_t read(int fd, void *data, size_t size) {
    return fails(EIO) ? -1 : REAL(read)(fd, data, size);
}

/* Only ASan calls this, and it gives up if that fails. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    spared = true;
    int r = REAL(pthread_getattr_np)(thread, attributes);
    spared = false;
    return r;
}

long syscall(long number, ...) {
    va_list arguments;
    long a[6];

    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if ((number == SYS_perf_event_open || number == SYS_bpf) && fails(EIO))
        return -1;
    return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
