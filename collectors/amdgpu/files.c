/* SPDX-License-Identifier: MIT */
#include "collectors/amdgpu/files.h"

#include <pthread.h>

#include "collectors/amdgpu/table.h"
#include "sampler/machine.h"

#define KILOBYTE 1024

static const Metric directions[] = {
    {"xgmi-read", METRIC_COUNTER, "Data read over an XGMI link: the event xgmi-read.", "bytes",
     KILOBYTE},
    {"xgmi-write", METRIC_COUNTER, "Data written over an XGMI link: the event xgmi-write.", "bytes",
     KILOBYTE},
};
static const Metric info = {"info", METRIC_GAUGE,
                            "1 for each AMD GPU, with the name of its DRM device."};

typedef struct Reader {
    const SectionConfig *section;
    SampleList *samples;
    EventReports *reports;
    bool wanted[ELEMENTSOF(directions)];
    bool has_pmu;
    Failure *lack; /* why some GPU gives no link counts */
} Reader;

int card_find(const char *sysfs, unsigned number, Card *ret) {
    char target[PATH_MAX] = "";

    *ret = (Card){.number = number};
    (void)snprintf(ret->directory, sizeof(ret->directory), "%s/class/drm/card%u/device", sysfs,
                   number);
    if (readlink(ret->directory, target, sizeof(target) - 1) < 0)
        return -errno;
    (void)snprintf(ret->pci, sizeof(ret->pci), "%s", basename(target));
    return 0;
}

void card_read_free_counters(Card *card) {
    if (read_integer(&card->n_free, "%s/df_cntr_avail", card->directory) < 0)
        card->n_free = -1;
}

bool amdgpu_is_file_event(const char *name) {
    return streq(name, directions[0].name) || streq(name, directions[1].name);
}

bool amdgpu_matches_file_event(const char *pattern) {
    return glob_matches(pattern, directions[0].name) || glob_matches(pattern, directions[1].name);
}

static bool is_wanted(const SectionConfig *section, const char *event) {
    FOREACH(item, section->events.items, section->events.n)
        if (glob_matches(item->text, event))
            return true;
    return section_uses_defaults(section);
}

static bool has_pmu(const char *sysfs, const Card *card) {
    return path_exists("%s/" PMU_DIRECTORY "/amdgpu_%u", sysfs, card->number);
}

static bool is_amdgpu(const char *sysfs, const Card *card) {
    return path_exists("%s/gpu_metrics", card->directory) || has_pmu(sysfs, card) ||
           path_exists("%s/bus/pci/drivers/amdgpu/%s", sysfs, card->pci);
}

static bool is_asleep(const Card *card) {
    AUTO_FREE char *status = NULL;

    return read_text(&status, "%s/power/runtime_status", card->directory) >= 0 &&
           startswith(status, "suspend");
}

/* Each read puts off a GPU's sleep, so a table without link counts is read only once. A new driver
 * brings a new file. With a table, this notes it; it returns the revision noted, or 0. */
static unsigned useless_revision(const struct stat *file, const GpuTable *table) {
    static struct {
        uint64_t identity;
        unsigned revision;
    } known[64];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static size_t next;
    uint64_t identity =
        hash_bytes(file->st_ino, &file->st_mtim.tv_nsec, sizeof(file->st_mtim.tv_nsec));
    unsigned revision = 0;

    pthread_mutex_lock(&lock);
    if (table) {
        known[next].identity = identity;
        known[next].revision = table->format << 8 | table->content;
        next = (next + 1) % ELEMENTSOF(known);
    }
    FOREACH(entry, known, ELEMENTSOF(known))
        revision = entry->identity == identity ? entry->revision : revision;
    pthread_mutex_unlock(&lock);
    return revision;
}

/* In one read, since each makes the driver fetch the table anew. */
static int read_table(const Card *card, GpuTable *ret) {
    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s/gpu_metrics", card->directory);
    uint8_t data[4096];
    struct stat file;

    if (fd < 0 || fstat(fd, &file) < 0)
        return fd < 0 ? fd : -errno;
    unsigned revision = useless_revision(&file, NULL);
    if (revision != 0) {
        *ret = (GpuTable){revision >> 8, revision & 0xff};
        return -EOPNOTSUPP;
    }

    if (is_asleep(card))
        return -EAGAIN;
    ssize_t size = read(fd, data, sizeof(data));
    if (size < 0 && (errno == EPERM || errno == EBUSY))
        return -EAGAIN; /* a reset or a suspend */
    int r = size < 0 ? -errno : gpu_table_parse(data, (size_t)size, ret);
    if (r == -EOPNOTSUPP)
        (void)useless_revision(&file, ret);
    return r;
}

static void report(const Reader *reader, EventState state, Failure *failure) {
    for (size_t i = 0; i < ELEMENTSOF(directions); i++)
        if (reader->wanted[i])
            event_reports_add(reader->reports, directions[i].name, state, failure_ref(failure));
    failure_unref(failure);
}

static size_t add_links(const Reader *reader, const Card *card, const GpuTable *table) {
    size_t found = 0;

    for (size_t i = 0; i < ELEMENTSOF(directions); i++)
        for (unsigned link = 0; reader->wanted[i] && link < XGMI_LINKS; link++) {
            LabelBuilder labels = {0};

            if (table->kilobytes[i][link] == UNFILLED)
                continue;
            labels_add(&labels, LABEL_DEVICE, "pci", card->pci);
            labels_add_number(&labels, LABEL_DEVICE, "link", link);
            /* The firmware starts again at 0 after a reset or a sleep. */
            sample_list_add(reader->samples, &directions[i], labels.items,
                            (Sample){.reading.value = table->kilobytes[i][link],
                                     .on_decrease = DECREASE_RESTARTS});
            found++;
        }
    return found;
}

static void read_links(Reader *reader, const Card *card) {
    GpuTable table = {0};
    int r = read_table(card, &table);

    if (r == -EAGAIN)
        report(reader, EVENT_IDLE, NULL);
    else if (r >= 0 && add_links(reader, card, &table) > 0)
        report(reader, EVENT_COUNTING, NULL);
    else if (r == -EBADMSG)
        report(reader, EVENT_FAILED,
               failure_new(REASON_IO, 0, "report it, with the GPU's model and the kernel's version",
                           "%s/gpu_metrics is not the table that its header names",
                           card->directory));
    else if (r < 0 && r != -ENOENT && r != -EOPNOTSUPP)
        report(reader, EVENT_FAILED, failure_from_errno(r, "%s/gpu_metrics", card->directory));
    else if (!reader->lack && table.format == 0)
        reader->lack = failure_new(REASON_UNSUPPORTED, r, SEE_LIST,
                                   "the GPU %s has no gpu_metrics table", card->pci);
    else if (!reader->lack)
        reader->lack = failure_new(
            REASON_UNSUPPORTED, 0, SEE_LIST, "the GPU %s has gpu_metrics %u.%u, %s", card->pci,
            table.format, table.content,
            r < 0 ? "in which pmud knows no link counts" : "whose link counts are not filled in");
}

static void read_card(Reader *reader, const char *sysfs, const char *name) {
    const char *digits = startswith(name, "card");
    uint64_t number;
    Card card;

    if (!digits || parse_u64(digits, &number) < 0 || number > UINT_MAX ||
        card_find(sysfs, (unsigned)number, &card) < 0 || !is_amdgpu(sysfs, &card))
        return;

    reader->has_pmu |= has_pmu(sysfs, &card);
    sample_list_add(reader->samples, &info,
                    LABELS({"pci", card.pci, LABEL_DEVICE}, {"card", name, LABEL_DEVICE}),
                    (Sample){.reading.value = 1});
    event_reports_add(reader->reports, info.name, EVENT_COUNTING, NULL);
    if (reader->wanted[0] || reader->wanted[1])
        read_links(reader, &card);
}

static bool has_report(const EventReports *reports) {
    FOREACH(report, reports->items, reports->n)
        if (amdgpu_is_file_event(report->event))
            return true;
    return false;
}

static void read_cards(const Config *config, const SectionConfig *section, SampleList *samples,
                       EventReports *reports) {
    Reader reader = {
        section,
        samples,
        reports,
        {is_wanted(section, directions[0].name), is_wanted(section, directions[1].name)}};
    AUTO_STRINGS Strings names = {0};

    int r = list_directory(&names, "%s/class/drm", config->sysfs);
    if (r < 0 && r != -ENOENT)
        report(&reader, EVENT_FAILED, failure_from_errno(r, "%s/class/drm", config->sysfs));
    FOREACH(name, names.items, names.n)
        read_card(&reader, config->sysfs, *name);

    /* A GPU has either these events or a PMU, and the defaults and globs may be meant for that. */
    bool is_named = false;
    FOREACH(item, section->events.items, section->events.n)
        is_named |= amdgpu_is_file_event(item->text);
    bool optional = (reader.has_pmu && !is_named) ||
                    (section_uses_defaults(section) && section->enabled == ENABLED_AUTO);
    if (!has_report(reports))
        report(&reader, optional ? EVENT_ABSENT : EVENT_FAILED,
               reader.lack ? TAKE_PTR(reader.lack)
                           : failure_new(REASON_NOT_FOUND, 0,
                                         "load the amdgpu driver if the hardware is there",
                                         "this machine has no AMD GPU"));
    failure_unref(reader.lack);
}

static int list(Discovery *discovery, Strings *events) {
    CLEANUP(sample_list_done) SampleList samples = {0};
    CLEANUP(event_reports_done) EventReports reports = {0};

    read_cards(discovery->config, &(SectionConfig){0}, &samples, &reports);
    FOREACH(report, reports.items, reports.n)
        if (amdgpu_is_file_event(report->event) && report->state == EVENT_COUNTING &&
            strings_add(events, report->event) < 0)
            return -ENOMEM;
    return 0;
}

const FileDriver amdgpu_files = {.list = list, .read = read_cards};
