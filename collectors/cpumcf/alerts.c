/* SPDX-License-Identifier: MIT */
#include "collectors/cpumcf/alerts.h"

#include "base/cpuset.h"
#include "base/loop.h"
#include "collectors/cpumcf/facility.h"
#include "metrics/samples.h"
#include "sampler/source.h"

#define LOOK_INTERVAL SECOND
#define INTERRUPTS_MAX ((size_t)16 << 20)

static const Metric authorized = {"set-authorized", METRIC_GAUGE,
                                  "1 if this partition may use the counter set."};
static const Metric alerts = {
    "alerts", METRIC_COUNTER,
    "Measurement alerts of the counter facility: changes of authorisation, and lost data."};
static const Metric lost_data = {"lost-data", METRIC_COUNTER,
                                 "Reports in the kernel's log that counter data were lost."};

static const struct {
    const char *kind, *message;
} losses[] = {{"counter", "] Counter data was lost"},
              {"mt_diagnostic", "] MT counter data was lost"}};

typedef struct AlertWatch {
    Resource resource;
    Config *config;
    sd_event_source *timer;
    WorkQueue *queue;
    MetricOwner metrics;
    SampleTable series;
    int error;               /* of its last update */
    long long authorization; /* -1 before the first look */

    /* A worker has these during a look. */
    Job job;
    int log;
    uint32_t lost[CPUS_MAX][ELEMENTSOF(losses)];
    SampleList samples;
    long long found_authorization;
} AlertWatch;

int kernel_log_open(void) {
    AUTO_CLOSE int fd = open_path(O_RDONLY | O_NONBLOCK, "/dev/kmsg");

    return fd >= 0 && lseek(fd, 0, SEEK_END) < 0 ? -errno : TAKE_FD(fd);
}

/* A record is PRIORITY,...;TEXT. Programs can write to the log too, but not with the kernel's
 * facility, which is 0. */
static void count_loss(AlertWatch *watch, const char *record) {
    const char *text = strchr(record, ';'),
               *digits = text ? startswith(text + 1, "cpum_cf: CPU[") : NULL;
    char *end;

    if (!digits || LOG_FAC(strtoul(record, NULL, 10)) != 0)
        return;
    unsigned long cpu = strtoul(digits, &end, 10);
    for (size_t i = 0; cpu < CPUS_MAX && i < ELEMENTSOF(losses); i++)
        watch->lost[cpu][i] += startswith(end, losses[i].message) != NULL;
}

static void read_log(AlertWatch *watch) {
    char record[8192];

    /* EPIPE says that records were overwritten, and the next read goes on after them. */
    for (ssize_t n;
         (n = read(watch->log, record, sizeof(record) - 1)) > 0 || (n < 0 && errno == EPIPE);) {
        record[MAX(n, 0)] = '\0';
        count_loss(watch, record);
    }
}

static void add_cpu(AlertWatch *watch, unsigned long cpu, uint64_t n_alerts) {
    LabelBuilder labels = {0};

    labels_add_number(&labels, LABEL_PLACE, "cpu", (long long)cpu);
    sample_list_add(&watch->samples, &alerts, labels.items, (Sample){.reading.value = n_alerts});
    for (size_t i = 0; watch->log >= 0 && cpu < CPUS_MAX && i < ELEMENTSOF(losses); i++)
        sample_list_add(&watch->samples, &lost_data,
                        LABELS(labels.items[0], {"kind", losses[i].kind}),
                        (Sample){.reading.value = watch->lost[cpu][i]});
}

/* The first line names the columns, which are the online CPUs. */
static void read_interrupts(AlertWatch *watch) {
    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s/interrupts", watch->config->procfs);
    AUTO_BUFFER Buffer text = {0};

    if (fd < 0 || read_all(fd, INTERRUPTS_MAX, &text) < 0 || !buffer_text(&text))
        return;
    char *row = strstr(text.data, "\nCMC:"), *column = text.data;
    if (!row)
        return;
    row += strlen("\nCMC:");

    while (startswith(column += strspn(column, " "), "CPU")) {
        unsigned long cpu = strtoul(column + strlen("CPU"), &column, 10);
        const char *digits = row;
        uint64_t n = strtoull(digits, &row, 10);

        if (row == digits)
            break;
        add_cpu(watch, cpu, n);
    }
}

static void run_look(Job *job) {
    AlertWatch *watch = CONTAINER_OF(job, AlertWatch, job);
    Facility facility;

    watch->found_authorization = facility_read(watch->config->procfs, &facility) < 0
                                     ? -1
                                     : (long long)facility.authorization;
    if (watch->found_authorization >= 0)
        FOREACH(set, counter_sets, N_SETS)
            sample_list_add(&watch->samples, &authorized, LABELS({"set", set->name, LABEL_DEVICE}),
                            (Sample){.reading.value = facility_authorizes(&facility, set)});
    if (watch->log >= 0)
        read_log(watch);
    read_interrupts(watch);
}

static void look_done(Job *job) {
    AlertWatch *watch = CONTAINER_OF(job, AlertWatch, job);
    long long before = watch->authorization;

    int r = sample_table_update(&watch->series, &watch->samples);
    if (r < 0 && watch->error == 0)
        log_errno(r, "Some metrics of measurement alerts are missing");
    watch->error = r;
    metric_owner_tick(&watch->metrics, now_usec());
    sample_list_done(&watch->samples);

    /* After the first look too: it may have changed since the discovery that started the watch. */
    watch->authorization = watch->found_authorization;
    if (before != watch->authorization)
        TAILQ_EACH(lease, &watch->resource.users, link)
            source_wants_discovery(source_of(lease->user), 0);
    if (before != watch->authorization && before >= 0 && watch->authorization >= 0)
        log_info("The authorisation for counter sets has changed from %04llx to %04llx.", before,
                 watch->authorization);

    timer_set(watch->timer, now_usec() + LOOK_INTERVAL);
    resource_release(&watch->resource, 1);
}

static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    AlertWatch *watch = userdata;

    resource_hold(&watch->resource, 1);
    watch->job = (Job){.run = run_look, .done = look_done};
    work_queue_submit(watch->queue, &watch->job);
    return 0;
}

static void switch_off(Resource *resource) {
    AlertWatch *watch = (AlertWatch *)resource;

    sample_table_done(&watch->series);
    closep(&watch->log);
    sd_event_source_unref(watch->timer);
    work_queue_release(watch->queue);
    config_unref(watch->config);
}

static int switch_on(Resource *resource, void *config) {
    Services *services = services_of(resource);
    AlertWatch *watch = (AlertWatch *)resource;

    watch->config = config_ref(config);
    watch->authorization = -1;
    watch->log = kernel_log_open();
    watch->queue = work_queue_new();
    metric_owner_init(&watch->metrics, "cpumcf", "cpumcf");
    sample_table_init(&watch->series, &services->store, &watch->metrics);

    int r = watch->queue ? timer_new(sd_event_source_get_event(services->timer), on_timer, watch,
                                     &watch->timer)
                         : -ENOMEM;
    if (r < 0)
        switch_off(resource);
    else
        timer_set(watch->timer, 0);
    return r;
}

const ResourceKind alert_watch_kind = {"watch", sizeof(AlertWatch), .exported = true,
                                       .switch_on = switch_on, .switch_off = switch_off};
