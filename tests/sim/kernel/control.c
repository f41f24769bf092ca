/* SPDX-License-Identifier: MIT */
#include "control.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "calls.h"
#include "clock.h"

static FILE *commands, *answers;
static char *rest_of_line;
static bool booted;

static const char *word(void) {
    require(rest_of_line, "more words in the command");
    return strsep(&rest_of_line, "\t");
}

/* A negative number wraps, so -1 is both ANY and NEVER. */
static uint64_t number(void) {
    return strtoull(word(), NULL, 10);
}

static Identity pattern(void) {
    Identity identity;

    identity.type = number();
    identity.config = number();
    identity.cpu = number();
    identity.target_kind = number();
    identity.target_id = number();
    return identity;
}

static Target *target(void) {
    TargetKind kind = (TargetKind)number();
    Target *found = target_find(kind, number());

    require(found, "a target that it has been told of");
    return found;
}

static void answer(uint64_t value) {
    (void)fprintf(answers, "%" PRIu64 " ", value);
}

/* cpu SOCKET */
static void add_cpu(void) {
    machine_add_cpu((int)number());
}

/* pmu TYPE DRIVER COUNTERS */
static void add_pmu(void) {
    uint64_t type = number();
    const Driver *driver = driver_find(word());

    machine_add_pmu(type, driver, number());
}

/* set TYPE SETTING VALUE */
static void set_pmu(void) {
    Pmu *pmu = pmu_find(number());
    uint64_t setting = number();

    require(pmu && setting < N_SETTINGS, "a PMU and a setting that it knows");
    pmu->settings[setting] = number();
}

/* online CPU 0|1 */
static void set_online(void) {
    int cpu = (int)number();

    require(cpu >= 0 && cpu < machine_cpus(), "a CPU that the machine has");
    cpu_set_online(cpu, number());
}

/* keepers: answers with the CPUs of an uncore PMU's cpumask. */
static void list_keepers(void) {
    for (int cpu = 0; cpu < machine_cpus(); cpu++)
        if (socket_keeper(cpu) == cpu)
            answer((uint64_t)cpu);
}

/* descriptors LIMIT */
static void limit_descriptors(void) {
    descriptor_limit = number();
}

/* target KIND ID */
static void add_target(void) {
    TargetKind kind = (TargetKind)number();

    target_add(kind, number());
}

/* gone KIND ID */
static void remove_target(void) {
    target()->gone = true;
}

/* load KIND ID CPU THREADS [TYPE CONFIG RATE]...: adds to what the target has on that CPU. */
static void add_load(void) {
    Target *loaded = target();
    Rate rate = {.cpu = number()};

    target_add_threads(loaded, rate.cpu, (int)number());
    while (rest_of_line) {
        rate.type = number();
        rate.config = number();
        rate.per_second = number();
        target_add_rate(loaded, rate);
    }
}

/* jump PATTERN AMOUNT: adds to the value of each such event that is counting. */
static void jump(void) {
    Identity wanted = pattern();
    uint64_t amount = number();
    Group *group;
    Event *event;

    TAILQ_FOREACH(group, &all_groups, in_all) {
        group_update(group);
        TAILQ_FOREACH(event, &group->members, link)
            if (group_is_running(group) && identity_matches(&wanted, &event->identity))
                event->value += amount;
    }
}

/* open TYPE CONFIG CPU PID LEADER PINNED: as another program. Answers with the result. */
static void open_event(void) {
    struct perf_event_attr attr = {.size = sizeof(attr),
                                   .read_format = PERF_FORMAT_GROUP |
                                                  PERF_FORMAT_TOTAL_TIME_ENABLED |
                                                  PERF_FORMAT_TOTAL_TIME_RUNNING};

    attr.type = (uint32_t)number();
    attr.config = number();
    int cpu = (int)number();
    int pid = (int)number();
    int leader = (int)number();
    attr.pinned = number() != 0;
    (void)fprintf(answers, "%d", event_open(&attr, pid, cpu, leader, 0));
}

/* read DESCRIPTOR: answers with the words of the reading. */
static void read_event(void) {
    static uint64_t reading[2048];
    ssize_t size = event_read((int)number(), reading, sizeof(reading));

    require(size >= 0, "an open descriptor to read");
    for (size_t i = 0; i < (size_t)size / sizeof(uint64_t); i++)
        answer(reading[i]);
}

/* close DESCRIPTOR */
static void close_event(void) {
    require(event_close((int)number()) == 0, "an open descriptor to close");
}

/* rule CALL ERRNO DELAY TIMES PATTERN|PATH: answers with the rule's number. */
static void add_rule(void) {
    Rule rule = {.call = (Call)number()};

    rule.error = (int)number();
    rule.delay = number();
    rule.times = number();
    if (rule.call == CALL_FILE)
        rule.path = strdup(word());
    else
        rule.pattern = pattern();
    answer(rule_add(rule));
}

/* end RULE */
static void end_rule(void) {
    rule_end(rule_find(number()));
}

/* hits RULE: answers with the times at which it applied. */
static void list_hits(void) {
    const Rule *rule = rule_find(number());

    for (size_t i = 0; i < rule->n_hits; i++)
        answer(rule->hits[i]);
}

/* calls CALL PATTERN */
static void count_calls(void) {
    Call call = (Call)number();
    Identity wanted = pattern();

    answer(calls_counted(call, &wanted));
}

/* events PATTERN: answers with the number that are open. */
static void count_events(void) {
    Identity wanted = pattern();
    const Group *group;
    const Event *event;
    uint64_t n = 0;

    TAILQ_FOREACH(group, &all_groups, in_all)
        TAILQ_FOREACH(event, &group->members, link)
            n += identity_matches(&wanted, &event->identity);
    answer(n);
}

static void count_allocations(void) {
    answer(allocations);
}

static void count_sleepers(void) {
    answer(clock_sleepers());
}

/* run NANOSECONDS */
static void run(void) {
    clock_run(number());
}

static void boot(void) {
    booted = true;
}

static const struct {
    const char *name;
    void (*obey)(void);
} table[] = {
    {"cpu", add_cpu},
    {"pmu", add_pmu},
    {"set", set_pmu},
    {"online", set_online},
    {"keepers", list_keepers},
    {"descriptors", limit_descriptors},
    {"target", add_target},
    {"gone", remove_target},
    {"load", add_load},
    {"jump", jump},
    {"open", open_event},
    {"read", read_event},
    {"close", close_event},
    {"rule", add_rule},
    {"end", end_rule},
    {"hits", list_hits},
    {"calls", count_calls},
    {"events", count_events},
    {"allocations", count_allocations},
    {"sleepers", count_sleepers},
    {"run", run},
    {"boot", boot},
};

/* The daemon ends with the test, since nobody else would move its clock. */
static void serve_command(void) {
    static char line[1 << 16];
    size_t i = 0;

    if (!fgets(line, sizeof(line), commands))
        _exit(EXIT_FAILURE);
    lock();
    require(strchr(line, '\n'), "a shorter command");
    line[strcspn(line, "\n")] = '\0';
    rest_of_line = line;
    const char *name = word();
    while (i < ELEMENTSOF(table) && strcmp(table[i].name, name) != 0)
        i++;
    require(i < ELEMENTSOF(table), "a command that it knows");
    clock_settle();
    table[i].obey();
    clock_settle();
    (void)fputc('\n', answers);
    (void)fflush(answers);
    unlock();
}

static void *serve(void *unused) {
    for (;;)
        serve_command();
    return NULL;
}

void control_start(int socket) {
    sigset_t all, before;
    pthread_t thread;

    commands = fdopen(socket, "r");
    answers = fdopen(socket, "w");
    require(commands && answers && fcntl(socket, F_SETFD, FD_CLOEXEC) == 0, "the test's socket");
    while (!booted)
        serve_command();
    thread_started();

    /* Signals are for the daemon's own threads. */
    (void)sigfillset(&all);
    (void)pthread_sigmask(SIG_SETMASK, &all, &before);
    require(REAL(pthread_create)(&thread, NULL, serve, NULL) == 0, "a thread");
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
}
