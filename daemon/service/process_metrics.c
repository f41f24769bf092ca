/* SPDX-License-Identifier: MIT */
#include "service/process_metrics.h"

#include <sys/resource.h>

#include "base/file.h"
#include "base/log.h"

/* They take a dozen system calls, so they are refreshed no more often than this. */
#define UPDATE_INTERVAL SECOND

enum {
    BUILD_INFO,
    CPU,
    RESIDENT,
    VIRTUAL,
    OPEN_FDS,
    MAX_FDS,
    START_TIME,
    LOG_LINES_DROPPED
};

static const Metric definitions[] = {
    [BUILD_INFO] = {"pmud_build_info", METRIC_GAUGE, "The version of pmud, as a label."},
    [CPU] = {"process_cpu_seconds", METRIC_COUNTER, "CPU time used by pmud's processes.", "seconds",
             1e-6},
    [RESIDENT] = {"process_resident_memory_bytes", METRIC_GAUGE,
                  "Resident memory of pmud's processes; shared pages count for each.", "bytes"},
    [VIRTUAL] = {"process_virtual_memory_bytes", METRIC_GAUGE,
                 "Virtual memory of pmud's processes.", "bytes"},
    [OPEN_FDS] = {"process_open_fds", METRIC_GAUGE, "Descriptors open in the sampler."},
    [MAX_FDS] = {"process_max_fds", METRIC_GAUGE, "The sampler's descriptor limit."},
    [START_TIME] = {"process_start_time_seconds", METRIC_GAUGE, "When pmud started, in Unix time.",
                    "seconds", 1e-3},
    [LOG_LINES_DROPPED] = {"pmud_log_lines_dropped", METRIC_COUNTER,
                           "Lines that the sampler could not log, because the log was not read."},
};
_Static_assert(ELEMENTSOF(definitions) == ELEMENTSOF((ProcessMetrics){0}.series), "one for each");

int process_metrics_init(ProcessMetrics *metrics, Store *store) {
    int r = 0;

    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(definitions); i++)
        r = series_acquire(store, NULL, &definitions[i],
                           i == BUILD_INFO ? LABELS({"version", PACKAGE_VERSION}) : NULL,
                           &metrics->series[i]);
    series_set(metrics->series[BUILD_INFO], 1);
    series_set(metrics->series[START_TIME], clock_usec(CLOCK_REALTIME) / MSEC);
    return r;
}

static usec_t from_timeval(struct timeval tv) {
    return (usec_t)tv.tv_sec * SECOND + (usec_t)tv.tv_usec;
}

static usec_t cpu_time(pid_t web) {
    usec_t used = clock_usec(CLOCK_PROCESS_CPUTIME_ID);
    struct rusage ended;
    clockid_t clock;

    if (getrusage(RUSAGE_CHILDREN, &ended) == 0)
        used += from_timeval(ended.ru_utime) + from_timeval(ended.ru_stime);
    if (web > 0 && clock_getcpuclockid(web, &clock) == 0)
        used += clock_usec(clock);
    return used;
}

static int add_memory(pid_t pid, uint64_t *size, uint64_t *resident) {
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    AUTO_FREE char *text = NULL;
    char *rest;

    int r = read_text(&text, "/proc/%d/statm", pid);
    if (r < 0)
        return r;
    *size += strtoull(text, &rest, 10) * page;
    *resident += strtoull(rest, NULL, 10) * page;
    return 0;
}

static long long count_descriptors(void) {
    AUTO_STRINGS Strings names = {0};
    struct stat st;

    /* Newer kernels give the number as the directory's size, which saves listing it. */
    if (stat("/proc/self/fd", &st) == 0 && st.st_size > 0)
        return st.st_size;
    return list_directory(&names, "/proc/self/fd") < 0 ? -1 : (long long)names.n - 1;
}

static void set_if(Series *series, bool measured, uint64_t value) {
    series_set(series, value);
    series_show(series, measured);
}

void process_metrics_update(ProcessMetrics *metrics, pid_t web) {
    uint64_t size = 0, resident = 0;
    struct rlimit limit = {0};
    usec_t now = now_usec();

    series_set(metrics->series[LOG_LINES_DROPPED], log_lines_dropped());
    if (now < metrics->next_update)
        return;
    metrics->next_update = now + UPDATE_INTERVAL;
    series_set(metrics->series[CPU], cpu_time(web));

    bool has_memory = add_memory(getpid(), &size, &resident) == 0 &&
                      (web == 0 || add_memory(web, &size, &resident) == 0);
    bool has_limit = getrlimit(RLIMIT_NOFILE, &limit) == 0;
    long long descriptors = count_descriptors();
    set_if(metrics->series[RESIDENT], has_memory, resident);
    set_if(metrics->series[VIRTUAL], has_memory, size);
    set_if(metrics->series[OPEN_FDS], descriptors >= 0, (uint64_t)descriptors);
    set_if(metrics->series[MAX_FDS], has_limit, limit.rlim_cur);
}

void process_metrics_done(ProcessMetrics *metrics) {
    FOREACH(series, metrics->series, ELEMENTSOF(metrics->series))
        series_release(series);
}
