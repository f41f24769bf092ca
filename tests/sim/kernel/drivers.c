/* SPDX-License-Identifier: MIT */
/* What each kind of PMU refuses, and what it can count at once. A machine with rules of its own
 * gets a row in the table at the end. */
#include <string.h>

#include "model.h"

/* Every counter can count every event. */
static bool fits_by_number(const Pmu *pmu, const Event *const *events, size_t n) {
    return n <= pmu->n_counters;
}

static int check_software(const Event *event, const Group *group) {
    return event->attr.config < PERF_COUNT_SW_MAX ? 0 : -ENOENT;
}

static int check_tracepoint(const Event *event, const Group *group) {
    return 0;
}

/* A group is tried on an empty PMU. So one that needs the NMI watchdog's counter too is accepted,
 * and then never runs. */
static int check_core(const Event *event, const Group *group) {
    if (event->attr.type == PERF_TYPE_HARDWARE && event->identity.config >= PERF_COUNT_HW_MAX)
        return -EINVAL;
    return group_could_fit(group, event) ? 0 : -EINVAL;
}

static int check_uncore(const Event *event, const Group *group) {
    const struct perf_event_attr *attr = &event->attr;

    if (attr->exclude_user || attr->exclude_kernel || attr->exclude_hv || attr->exclude_idle ||
        attr->exclude_host || attr->exclude_guest)
        return -EINVAL;
    return group_could_fit(group, event) ? 0 : -EINVAL;
}

static const Driver drivers[] = {
    {"software", .check = check_software},
    {"tracepoint", .check = check_tracepoint},
    {"core", .check = check_core, .fits = fits_by_number},
    {"uncore", .per_socket = true, .check = check_uncore, .fits = fits_by_number},
};

const Driver *driver_find(const char *name) {
    for (size_t i = 0; i < ELEMENTSOF(drivers); i++)
        if (strcmp(drivers[i].name, name) == 0)
            return &drivers[i];
    return NULL;
}
