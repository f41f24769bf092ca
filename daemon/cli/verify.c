/* SPDX-License-Identifier: MIT */
#include "cli/verify.h"

#include <math.h>
#include <sched.h>
#include <sys/utsname.h>

#include "cli/loads.h"
#include "cli/report.h"
#include "metrics/naming.h"
#include "perf/event/pmu.h"
#include "sampler/machine.h"

/* Multiplexing and other programs blur a count by less than this factor. */
#define TOLERANCE 2.0
#define LEAST_HERTZ 2e8
#define MOST_HERTZ 8e9
/* Firmware may publish its memory counts only once a second. */
#define MEMORY_DELAY (1500 * MSEC)

/* One comparison: of a metric on one CPU, or summed if it has no such label. */
typedef struct Comparison {
    const char *section;
    char *metric, *unit;
    char *direction; /* of memory traffic; NULL for all */
    Quantity quantity;
    int cpu;            /* -1: any */
    const char *excuse; /* why it cannot be checked; or NULL */
    double counted, least, most;
} Comparison;

typedef struct Comparisons {
    Comparison *items;
    size_t n;
} Comparisons;

static void comparisons_done(Comparisons *list) {
    FOREACH(comparison, list->items, list->n) {
        free(comparison->metric);
        free(comparison->unit);
        free(comparison->direction);
    }
    free(list->items);
}

void verify_configure(Config *config) {
    config->max_age = 0;
    FOREACH(section, config->sections, config->n_sections)
        if (!section_has_targets(section))
            section->per = PER_CPU;
}

static Load load_for(Quantity quantity) {
    if (quantity == QUANTITY_PAGE_FAULTS)
        return LOAD_FAULTS;
    return quantity == QUANTITY_CACHE_EVENTS || quantity == QUANTITY_MEMORY_BYTES ? LOAD_COPY
                                                                                  : LOAD_LOOP;
}

/* Pure. There is an upper bound only if nothing else had much of the CPU. */
static void set_bounds(Comparison *comparison, const Work *work) {
    const double exact[N_QUANTITIES] = {[QUANTITY_INSTRUCTIONS] = work->instructions,
                                        [QUANTITY_BRANCHES] = work->branches,
                                        [QUANTITY_PAGE_FAULTS] = work->page_faults};
    bool was_alone = work->cpu_seconds >= 0.99 * work->seconds;

    comparison->most = INFINITY;
    switch (comparison->quantity) {
    case QUANTITY_CYCLES:
        comparison->least = work->cpu_seconds * LEAST_HERTZ;
        comparison->most = work->seconds * MOST_HERTZ;
        break;
    case QUANTITY_CPU_TIME:
        comparison->least = work->seconds / TOLERANCE;
        comparison->most = work->seconds * TOLERANCE;
        break;
    case QUANTITY_CACHE_EVENTS:
        comparison->least = work->bytes_copied / 1e6;
        break;
    case QUANTITY_MEMORY_BYTES:
        comparison->least = work->bytes_copied / TOLERANCE;
        break;
    default:
        comparison->least = exact[comparison->quantity] / TOLERANCE;
        if (was_alone)
            comparison->most = exact[comparison->quantity] * TOLERANCE;
    }
}

static int cpu_of(const Series *series) {
    uint64_t cpu;

    return parse_u64(or_empty(labels_find(series_labels(series), "cpu")), &cpu) < 0 ? -1 : (int)cpu;
}

static int add_comparison(Comparisons *list, const Family *family, int cpu, const char *excuse) {
    Comparison *comparison = APPEND(list->items, list->n);

    if (!comparison)
        return -ENOMEM;
    *comparison = (Comparison){family->owner->section, strdup(family->name),
                               .quantity = family->quantity, .cpu = cpu, .excuse = excuse};
    return comparison->metric ? set_text(&comparison->unit, family->unit) : -ENOMEM;
}

static bool is_counted(const Family *family) {
    TAILQ_EACH(series, &family->served, link)
        if (series_is_shown(series))
            return true;
    return false;
}

/* One CPU of each PMU, since a hybrid processor has several; or else each direction. */
static int add_family(Comparisons *list, const Family *family, bool has_targets,
                      const CpuSet *allowed) {
    AUTO_STRINGS Strings parts = {0};
    int r = 0;

    if (has_targets)
        return add_comparison(list, family, -1, "it counts other workloads");
    if (family->quantity == QUANTITY_UNKNOWN)
        return add_comparison(list, family, -1, "no load causes a known amount of it");

    TAILQ_EACH(series, &family->served, link) {
        int cpu = cpu_of(series);
        const char *part =
            or_empty(labels_find(series_labels(series), cpu < 0 ? "direction" : "pmu"));

        if (r < 0 || !series_is_shown(series) || strings_contain(&parts, part) ||
            (cpu >= 0 && !cpuset_has(allowed, cpu)))
            continue;
        r = strings_add(&parts, part);
        if (r >= 0)
            r = add_comparison(list, family, cpu, NULL);
        if (r >= 0 && cpu < 0 && part[0])
            r = set_text(&list->items[list->n - 1].direction, part);
    }
    return r < 0 || parts.n > 0 ? r
                                : add_comparison(list, family, -1,
                                                 "it is not counted on a CPU that pmud may run on");
}

static int list_comparisons(const Sampler *sampler, const CpuSet *allowed, Comparisons *list) {
    int r = 0;

    TAILQ_EACH(section, &sampler->sections, link)
        SOURCES_FOREACH(source, section)
            TAILQ_EACH(family, &source->metrics.families, link)
                if (r >= 0 && family->type == METRIC_COUNTER && !family->is_internal &&
                    is_counted(family))
                    r = add_family(list, family, section_has_targets(section->settings), allowed);
    return r;
}

static bool is_compared(const Comparison *comparison, Series *series) {
    const char *direction = or_empty(labels_find(series_labels(series), "direction"));

    return (comparison->cpu < 0 || cpu_of(series) == comparison->cpu) &&
           (!comparison->direction || streq(direction, comparison->direction)) &&
           series_is_shown(series);
}

/* NaN if it has no value just now. */
static double total_of(const Store *store, const Comparison *comparison) {
    const Family *family = INDEX_FIND(&store->families, comparison->metric, Family, key);
    double total = NAN;

    if (family)
        TAILQ_EACH(series, &family->served, link)
            if (is_compared(comparison, series))
                total = (isnan(total) ? 0 : total) + series_value(series);
    return total;
}

static int read_afresh(Trial *trial) {
    int r = 0;

    sampler_refresh(&trial->sampler);
    while (r >= 0 && trial->sampler.refresh_deadline != 0)
        r = trial_step(trial, SECOND);
    return r;
}

static bool share_a_run(const Comparison *a, const Comparison *b) {
    return !a->excuse && a->cpu == b->cpu && load_for(a->quantity) == load_for(b->quantity);
}

/* Runs the first's load, for it and for all that follow and want the same. */
static int run_load(Trial *trial, Comparison *first, size_t n) {
    const Store *store = &trial->sampler.services.store;
    const Comparison run = *first;
    Work work;

    int r = read_afresh(trial);
    FOREACH(comparison, first, n)
        if (share_a_run(comparison, &run))
            comparison->counted = total_of(store, comparison);
    if (r >= 0)
        r = load_run(load_for(run.quantity), &work);
    for (usec_t end = now_usec() + MEMORY_DELAY;
         r >= 0 && run.quantity == QUANTITY_MEMORY_BYTES && now_usec() < end;)
        r = trial_step(trial, MEMORY_DELAY / 10);
    if (r >= 0)
        r = read_afresh(trial);

    FOREACH(comparison, first, r >= 0 ? n : 0) {
        if (!share_a_run(comparison, &run))
            continue;
        comparison->counted = total_of(store, comparison) - comparison->counted;
        set_bounds(comparison, &work);
        if (isnan(comparison->counted))
            comparison->excuse = "it stopped counting during the load";
    }
    return r;
}

static int run_loads(Trial *trial, Comparisons *list, const CpuSet *allowed) {
    int r = 0;

    for (size_t i = 0; r >= 0 && i < list->n; i++) {
        Comparison *comparison = &list->items[i];
        CpuSet cpus = *allowed;

        if (comparison->excuse || comparison->most > 0)
            continue;
        if (comparison->cpu >= 0) {
            cpus = (CpuSet){0};
            cpuset_add(&cpus, comparison->cpu);
        }
        r = sched_setaffinity(0, sizeof(cpus), (cpu_set_t *)&cpus) < 0
                ? -errno
                : run_load(trial, comparison, list->n - i);
    }
    (void)sched_setaffinity(0, sizeof(*allowed), (const cpu_set_t *)allowed);
    return r;
}

static const char *verdict_of(const Comparison *comparison) {
    if (comparison->excuse)
        return "unchecked";
    if (comparison->counted == 0)
        return "zero";
    if (comparison->counted < comparison->least)
        return "too_low";
    return comparison->counted > comparison->most ? "too_high" : "plausible";
}

static json_t *describe_comparison(const Comparison *comparison) {
    json_t *object = json_pack("{ss s:s+ so ss}", "section", comparison->section, "metric",
                               comparison->metric, metric_suffix(METRIC_COUNTER), "unit",
                               json_text(comparison->unit), "verdict", verdict_of(comparison));

    if (comparison->excuse) {
        json_put(&object, "cause", json_string(comparison->excuse));
        return object;
    }
    json_put(&object, "load", json_string(load_names[load_for(comparison->quantity)]));
    json_put(&object, "cpu", comparison->cpu < 0 ? json_null() : json_integer(comparison->cpu));
    json_put(&object, "direction", json_text(comparison->direction));
    json_put(&object, "counted", json_real(comparison->counted));
    json_put(&object, "least", json_real(comparison->least));
    json_put(&object, "most", isinf(comparison->most) ? json_null() : json_real(comparison->most));
    return object;
}

/* What names the processor in cpuinfo differs between architectures. */
static json_t *describe_processor(const char *procfs) {
    static const char *const keys[] = {"model name", "cpu family", "model",    "CPU implementer",
                                       "CPU part",   "cpu",        "platform", "machine"};
    AUTO_BUFFER Buffer text = {0};

    FOREACH(key, keys, ELEMENTSOF(keys)) {
        AUTO_FREE char *value = NULL;

        if (machine_cpuinfo(procfs, *key, &value) >= 0)
            buffer_printf(&text, "%s%s %s", text.length > 0 ? ", " : "", *key, value);
    }
    return json_text(buffer_text(&text));
}

static json_t *describe_machine(const Config *config) {
    CLEANUP(pmu_set_done) PmuSet pmus = {config->sysfs};
    AUTO_STRINGS Strings stems = {0};
    json_t *names = json_array();
    struct utsname system = {0};

    (void)uname(&system);
    (void)pmu_set_scan(&pmus);
    FOREACH(name, pmus.names.items, pmus.names.n) {
        (*name)[pmu_stem_length(*name)] = '\0';
        if (!strings_contain(&stems, *name) && strings_add(&stems, *name) >= 0)
            json_append(&names, json_text(*name));
    }
    return json_pack("{ss so so so so}", "pmud", PACKAGE_VERSION, "kernel",
                     json_text(system.release), "architecture", json_text(system.machine),
                     "processor", describe_processor(config->procfs), "pmus", names);
}

int verify_counters(Trial *trial, json_t **ret) {
    CLEANUP(comparisons_done) Comparisons list = {0};
    CpuSet allowed;

    int r = sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed) < 0 ? -errno : 0;
    if (r >= 0)
        r = list_comparisons(&trial->sampler, &allowed, &list);
    if (r >= 0)
        r = run_loads(trial, &list, &allowed);
    if (r < 0)
        return r;

    json_t *counters = json_array();
    FOREACH(comparison, list.items, list.n)
        json_append(&counters, describe_comparison(comparison));
    *ret = json_pack("{so so}", "machine", describe_machine(trial->sampler.config), "counters",
                     counters);
    return *ret ? 0 : -ENOMEM;
}

static bool is_implausible(const json_t *counter) {
    return !in_list((const char *const[]){"plausible", "unchecked", NULL},
                    text_at(counter, "verdict"));
}

bool verification_has_failed(const json_t *verification) {
    const json_t *counter;

    JSON_FOREACH(counter, verification, "counters")
        if (is_implausible(counter))
            return true;
    return false;
}

#define TEXT_COLUMN 12

static void show_amount(Screen *screen, const char *words, const json_t *counter, const char *key) {
    const json_t *amount = json_object_get(counter, key);
    char text[32];

    if (!json_is_number(amount))
        return;
    format_amount(text, sizeof(text), json_number_value(amount),
                  json_string_value(json_object_get(counter, "unit")), "");
    screen_write(screen, TEXT_COLUMN, PLAIN, "%s %s", words, text);
}

static void show_counter(Screen *screen, const json_t *counter) {
    const json_t *cpu = json_object_get(counter, "cpu");
    const char *cause = text_at(counter, "cause");

    screen_write(screen, 0,
                 is_implausible(counter) ? RED
                 : cause[0]              ? DIM
                                         : GREEN,
                 "%s", text_at(counter, "verdict"));
    screen_move(screen, TEXT_COLUMN);
    screen_write(screen, TEXT_COLUMN, PLAIN, "%s", text_at(counter, "metric"));
    if (text_at(counter, "direction")[0])
        screen_write(screen, TEXT_COLUMN, PLAIN, ", %s", text_at(counter, "direction"));
    if (json_is_integer(cpu))
        screen_write(screen, TEXT_COLUMN, PLAIN, " on CPU %d", (int)json_integer_value(cpu));
    screen_move(screen, TEXT_COLUMN);
    screen_write(screen, TEXT_COLUMN, DIM, "%s", cause[0] ? cause : text_at(counter, "load"));
    show_amount(screen, ": counted", counter, "counted");
    show_amount(screen, ", at least", counter, "least");
    show_amount(screen, " and at most", counter, "most");
    if (!cause[0])
        screen_write(screen, TEXT_COLUMN, PLAIN, " expected");
    screen_end_line(screen);
}

void show_verification(Screen *screen, const json_t *verification) {
    const json_t *machine = json_object_get(verification, "machine"), *item;

    screen_write(screen, 0, BOLD, "Counts under known loads; paste this into a bug report:");
    screen_end_line(screen);
    screen_write(screen, 2, PLAIN, "pmud %s on Linux %s, %s, %s", text_at(machine, "pmud"),
                 text_at(machine, "kernel"), text_at(machine, "architecture"),
                 text_at(machine, "processor"));
    screen_end_line(screen);
    screen_write(screen, 0, PLAIN, "PMUs:");
    JSON_FOREACH(item, machine, "pmus")
        screen_write(screen, 2, PLAIN, " %s", or_empty(json_string_value(item)));
    screen_end_line(screen);
    JSON_FOREACH(item, verification, "counters")
        show_counter(screen, item);
    screen_end_line(screen);
    if (verification_has_failed(verification))
        screen_write(screen, 0, RED,
                     "Some counts are not plausible: do not trust those metrics here. Some virtual "
                     "machines let events open that do not count.");
    else
        screen_write(screen, 0, GREEN, "No count is implausible.");
    screen_end_line(screen);
}
