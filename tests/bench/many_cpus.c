/* SPDX-License-Identifier: MIT */
/* Preloaded into pmud, this lets it count on CPUs and with hardware events that the machine lacks:
 * each CPU becomes one of the real ones, and each hardware event becomes cpu-clock. */
#include <dlfcn.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

static long (*real_syscall)(long number, ...);
static int n_real_cpus;

__attribute__((constructor)) static void start(void) {
    real_syscall = dlsym(RTLD_NEXT, "syscall");
    n_real_cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
}

static long open_event(struct perf_event_attr *attr, const long *arguments) {
    int cpu = (int)arguments[1];

    if (attr && (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_RAW)) {
        attr->type = PERF_TYPE_SOFTWARE;
        attr->config = PERF_COUNT_SW_CPU_CLOCK;
    }
    return real_syscall(SYS_perf_event_open, attr, arguments[0], cpu < 0 ? cpu : cpu % n_real_cpus,
                        arguments[2], arguments[3]);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) long syscall(long number, ...) {
    va_list list;
    long a[4];

    va_start(list, number);
    void *first = va_arg(list, void *);
    if (number == SYS_perf_event_open) {
        for (size_t i = 0; i < 4; i++)
            a[i] = va_arg(list, long);
        va_end(list);
        return open_event(first, a);
    }
    void *second = va_arg(list, void *);
    for (size_t i = 0; i < 4; i++)
        a[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_bpf && (int)(long)first == BPF_PROG_TEST_RUN)
        ((union bpf_attr *)second)->test.cpu %= (unsigned)n_real_cpus;
    return real_syscall(number, first, second, a[0], a[1], a[2], a[3]);
}
