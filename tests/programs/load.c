/* SPDX-License-Identifier: MIT */
/* Makes loads of known size. It runs each COMMAND COUNT pair of its arguments, or else of its
 * standard input, where it answers each with a line. There, "exec PATH" starts a program anew. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/sched.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGES_AT_ONCE 1000L
#define THREADS_MAX 256

static void touch_pages(long count, int write) {
    long page = sysconf(_SC_PAGESIZE);

    for (long n; (n = count < PAGES_AT_ONCE ? count : PAGES_AT_ONCE) > 0; count -= n) {
        char *memory = mmap(NULL, (size_t)(n * page), PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        volatile char *bytes = memory;
        if (memory == MAP_FAILED)
            abort();
        (void)madvise(memory, (size_t)(n * page), MADV_NOHUGEPAGE);
        for (long i = 0; i < n; i++)
            if (write)
                bytes[i * page] = 1;
            else
                (void)bytes[i * page];
        (void)munmap(memory, (size_t)(n * page));
    }
}

/* On arm64, exactly two instructions for each turn. */
static void spin(long count) {
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(count) : : "cc");
#else
    while (count-- > 0)
        __asm__ volatile("");
#endif
}

/* System calls that hardly any other program makes. */
static const struct {
    const char *name;
    long number;
} calls[] = {
    {"sched_get_priority_max", SYS_sched_get_priority_max},
    {"sched_get_priority_min", SYS_sched_get_priority_min},
    {"sched_rr_get_interval", SYS_sched_rr_get_interval},
    {"getitimer", SYS_getitimer},
};

static sem_t go[THREADS_MAX], finished;
static long n_threads, calls_of_each;

static void make_calls(long count) {
    while (count-- > 0)
        (void)syscall(SYS_getitimer, 0, NULL);
}

static void *serve(void *turn) {
    (void)prctl(PR_SET_NAME, "a-thread");
    while (sem_wait(turn) == 0) {
        make_calls(calls_of_each);
        (void)sem_post(&finished);
    }
    return NULL;
}

static void *call_once(void *unused) {
    make_calls(1);
    return NULL;
}

static void *work_briefly(void *unused) {
    spin(1000000);
    return NULL;
}

static void *live_briefly(void *unused) {
    (void)usleep(500000);
    return NULL;
}

/* Starts a thread every millisecond, for good. */
static void *churn(void *unused) {
    for (pthread_t thread; pthread_create(&thread, NULL, live_briefly, NULL) == 0;
         (void)usleep(1000))
        (void)pthread_detach(thread);
    abort();
}

static void *take_commands(void *unused);

static void call_and_end(long count, useconds_t life) {
    make_calls(count);
    _exit(life > 0 && usleep(life) < 0);
}

/* Makes cgroups in the working directory, one after the other. A child is born in each, makes one
 * call more than the cgroup's number modulo 100, and ends; then the cgroup is removed. */
static void brief_cgroups(long count, useconds_t life) {
    for (long i = 0; i < count; i++) {
        char name[32];

        (void)snprintf(name, sizeof(name), "job_%ld", i);
        int cgroup = mkdir(name, 0755) < 0 ? -1 : open(name, O_RDONLY);
        struct clone_args arguments = {
            .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = (unsigned)cgroup};

        if (syscall(SYS_clone3, &arguments, sizeof(arguments)) == 0)
            call_and_end(i % 100 + 1, life);
        if (wait(NULL) < 0 || close(cgroup) < 0 || rmdir(name) < 0)
            abort();
    }
}

/* Each makes 10 calls, and lives for a millisecond. */
static void brief_children(long count) {
    while (count-- > 0) {
        if (fork() == 0)
            call_and_end(10, 1000);
        if (wait(NULL) < 0)
            abort();
    }
}

/* Commands on threads and children, which all call getitimer. */
static void run_tasks(const char *command, long count) {
    pthread_t thread;

    if (strcmp(command, "add-threads") == 0) {
        for (; count-- > 0; n_threads++)
            if (n_threads == THREADS_MAX || sem_init(&go[n_threads], 0, 0) < 0 ||
                pthread_create(&thread, NULL, serve, &go[n_threads]) != 0)
                abort();
    } else if (strcmp(command, "each-thread") == 0) {
        calls_of_each = count;
        for (long i = 0; i < n_threads; i++)
            (void)sem_post(&go[i]);
        for (long i = 0; i < n_threads; i++)
            (void)sem_wait(&finished);
    } else if (strcmp(command, "brief-threads") == 0 || strcmp(command, "busy-threads") == 0) {
        while (count-- > 0)
            if (pthread_create(&thread, NULL, command[1] == 'r' ? call_once : work_briefly, NULL) !=
                    0 ||
                pthread_join(thread, NULL) != 0)
                abort();
    } else if (strcmp(command, "churn") == 0) {
        if (pthread_create(&thread, NULL, churn, NULL) != 0)
            abort();
    } else if (strcmp(command, "end-first-thread") == 0) {
        if (puts("done") < 0 || fflush(stdout) != 0 ||
            pthread_create(&thread, NULL, take_commands, NULL) != 0)
            abort();
        pthread_exit(NULL);
    } else if (strcmp(command, "other-child") == 0) {
        if (fork() == 0) {
            (void)prctl(PR_SET_NAME, "other");
            make_calls(count);
            _exit(0);
        }
        if (wait(NULL) < 0)
            abort();
    } else if (strcmp(command, "brief-children") == 0)
        brief_children(count);
    else if (strcmp(command, "brief-cgroups") == 0 || strcmp(command, "flash-cgroups") == 0)
        brief_cgroups(count, command[0] == 'b' ? 10000 : 0);
    else
        abort();
}

static double milliseconds(void) {
    struct timespec now;

    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Makes calls at an even pace. Returns the highest rate that it reached over 50 ms. */
static double pace(long duration, long calls_per_millisecond, int sleeps) {
    double start = milliseconds(), elapsed;
    long made = 0, in_window = 0, window = 0, most = 0;

    while ((elapsed = milliseconds() - start) < (double)duration) {
        long due = (long)(elapsed * (double)calls_per_millisecond) - made;

        in_window = window == (long)elapsed / 50 ? in_window : 0;
        window = (long)elapsed / 50;
        if (sleeps)
            (void)usleep(200);
        else if (due > calls_per_millisecond) {
            made += due; /* it was kept off the CPU, and does not catch up */
            continue;
        }
        make_calls(due);
        made += due;
        most = (in_window += due) > most ? in_window : most;
    }
    return (double)most * 20;
}

/* Makes one call under each of two names, by turns. */
static void rename_and_call(long count) {
    for (long i = 0; i < 2 * count; i++) {
        (void)prctl(PR_SET_NAME, i % 2 ? "pmud-t-b" : "pmud-t-a");
        make_calls(1);
    }
}

static void print_bpf_programs(void) {
    for (union bpf_attr attr = {0};
         syscall(SYS_bpf, BPF_PROG_GET_NEXT_ID, &attr, sizeof(attr)) == 0;
         attr.start_id = attr.next_id)
        printf("%u\n", attr.next_id);
}

static void run(const char *command, long count) {
    for (size_t i = 0; i < sizeof(calls) / sizeof(calls[0]); i++)
        if (strcmp(command, calls[i].name) == 0) {
            while (count-- > 0)
                (void)syscall(calls[i].number, 0, NULL);
            return;
        }
    if (strcmp(command, "write-faults") == 0 || strcmp(command, "read-faults") == 0)
        touch_pages(count, command[0] == 'w');
    else if (strcmp(command, "burst") == 0)
        printf("%f\n", pace(count, 100, 0));
    else if (strcmp(command, "each-millisecond") == 0)
        (void)pace(count, 1, 1);
    else if (strcmp(command, "spin") == 0)
        spin(count);
    else if (strcmp(command, "renames") == 0)
        rename_and_call(count);
    else if (strcmp(command, "bpf-programs") == 0)
        print_bpf_programs();
    else
        run_tasks(command, count);
}

static void *take_commands(void *unused) {
    char command[64], count[256];

    while (scanf("%63s %255s", command, count) == 2) {
        if (strcmp(command, "exec") == 0)
            exit(execl(count, count, NULL));
        run(command, strtol(count, NULL, 10));
        if (puts("done") < 0 || fflush(stdout) != 0)
            exit(1);
    }
    exit(0);
}

int main(int argc, char **argv) {
    /* Unbuffered, or exec would swallow the commands after it. */
    if (sem_init(&finished, 0, 0) < 0 || setvbuf(stdin, NULL, _IONBF, 0) != 0)
        return 1;
    for (int i = 1; i + 1 < argc; i += 2)
        run(argv[i], strtol(argv[i + 1], NULL, 10));
    if (argc == 1)
        (void)take_commands(NULL);
    return 0;
}
