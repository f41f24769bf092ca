/* SPDX-License-Identifier: MIT */
#include <sys/stat.h>

#include "collectors/cpumcf/facility.h"
#include "fuzz.h"
#include "perf/event/pmu.h"
#include "targets/cgroups.h"
#include "targets/glob.h"
#include "targets/selection.h"

#define PMU "bus/event_source/devices/p"

static void encode(const Pmu *pmu, const char *text) {
    CLEANUP(list_done) List terms = {0};
    Encoding encoding = {0};
    uint64_t value;
    Field field;

    (void)terms_parse(text, &terms, &(Error){0});
    FOREACH(term, terms.items, terms.n)
        if (pmu_field(pmu, term->name, &field) >= 0 && parse_u64(or_empty(term->text), &value) >= 0)
            assert((field_apply(field, value, &encoding) >= 0) == (value <= field_maximum(field)));
}

/* One line for each file; the rest is a glob and a cgroup. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const directories[] = {"bus", "bus/event_source", "bus/event_source/devices",
                                              PMU,   PMU "/format",      PMU "/events"};
    static const char *const files[] = {
        PMU "/type",           PMU "/cpumask",       PMU "/format/event", PMU "/events/e",
        PMU "/events/e.scale", PMU "/events/e.unit", "service_levels"};
    CLEANUP(pmu_set_done) PmuSet set = {.sysfs = "."};
    CLEANUP(alias_done) Alias alias = {0};
    AUTO_FREE char *text = text_of(data, size);
    char *rest = text;
    const Pmu *pmu;

    FOREACH(directory, directories, ELEMENTSOF(directories))
        (void)mkdir(*directory, 0700);
    FOREACH(file, files, ELEMENTSOF(files)) {
        const char *line = or_empty(strsep(&rest, "\n"));
        write_file(*file, line, strlen(line));
    }
    if (pmu_set_scan(&set) >= 0 && pmu_set_get(&set, "p", &pmu) >= 0 &&
        pmu_read_alias(pmu, "e", &alias) >= 0)
        encode(pmu, alias.terms);

    (void)facility_read(".", &(Facility){0});
    const char *pattern = strsep(&rest, "\n");
    if (rest && rest[0] == '/') {
        (void)path_glob_match(pattern, rest + 1);
        free(cgroup_labels(rest));
    }
    return 0;
}
