/* SPDX-License-Identifier: MIT */
/* What each kind of PMU refuses, and what it can count at once. A machine with rules of its own
 * gets a row in the table at the end. */
#include <string.h>

#include "model.h"

/* Every counter can count every event. */
static bool fits_by_number(const Pmu *pmu, const Event *const *events, size_t n) {
    return n <= pmu->n_counters + pmu->settings[SETTING_SPARE_COUNTERS];
}

static int check_software(const Event *event, const Group *group) {
    return event->attr.config < PERF_COUNT_SW_MAX ? 0 : -ENOENT;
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

static bool is_generic_event(const Event *event, uint64_t config) {
    return event->attr.type == PERF_TYPE_HARDWARE && event->identity.config == config;
}

/* Each bit of `fixed` is a counter that takes one event: the generic one of that number. */
static size_t count_general(const Event *const *events, size_t n, unsigned fixed) {
    size_t general = 0;

    for (size_t i = 0; i < n; i++) {
        unsigned bit =
            events[i]->attr.type == PERF_TYPE_HARDWARE ? 1U << events[i]->identity.config : 0;

        general += !(fixed & bit);
        fixed &= ~bit;
    }
    return general;
}

#define CYCLES (1U << PERF_COUNT_HW_CPU_CYCLES)
#define INSTRUCTIONS (1U << PERF_COUNT_HW_INSTRUCTIONS)
#define REFERENCE_CYCLES (1U << PERF_COUNT_HW_REF_CPU_CYCLES)

/* arch/x86/events/intel/core.c: slots has a fixed counter, and so has each of its metrics. */
static bool is_slots(const Event *event) {
    return event->pmu->settings[SETTING_SLOTS] && event->attr.type == event->pmu->type &&
           event->attr.config == 0x400;
}

static bool is_metric(const Event *event) {
    return event->pmu->settings[SETTING_SLOTS] && event->attr.type == event->pmu->type &&
           (event->attr.config & 0xf8ff) == 0x8000;
}

static bool fits_intel(const Pmu *pmu, const Event *const *events, size_t n) {
    size_t n_slots = 0, n_metrics = 0;

    for (size_t i = 0; i < n; i++) {
        n_slots += is_slots(events[i]);
        n_metrics += is_metric(events[i]);
        for (size_t j = 0; j < i && is_metric(events[i]); j++)
            if (events[j]->attr.config == events[i]->attr.config)
                return false;
    }
    return n_slots <= 1 && count_general(events, n, CYCLES | INSTRUCTIONS | REFERENCE_CYCLES) -
                                   n_slots - n_metrics <=
                               pmu->n_counters + pmu->settings[SETTING_SPARE_COUNTERS];
}

static int check_intel(const Event *event, const Group *group) {
    return is_metric(event) && !(group && is_slots(leader_of(group))) ? -EINVAL
                                                                      : check_core(event, group);
}

/* drivers/perf/arm_pmu.c: the trial passes over a leader that is off, unless it waits for an exec.
 * So a group with one event too many is accepted, and then never runs. */
static int check_arm(const Event *event, const Group *group) {
    const Event *leader = group ? leader_of(group) : NULL, *member;
    const Event *events[64];
    size_t n = 0;

    if (event->attr.exclude_idle)
        return -EOPNOTSUPP;
    if (!leader || leader->state == STATE_ON || leader->attr.enable_on_exec)
        return check_core(event, group);
    TAILQ_FOREACH(member, &group->members, link)
        if (member != leader && member->pmu == event->pmu && n + 1 < ELEMENTSOF(events))
            events[n++] = member;
    events[n++] = event;
    return event->pmu->driver->fits(event->pmu, events, n) ? 0 : -EINVAL;
}

/* drivers/perf/arm_pmuv3.c: cycles have a counter of their own. */
static bool fits_arm(const Pmu *pmu, const Event *const *events, size_t n) {
    return count_general(events, n, CYCLES) <= pmu->n_counters;
}

/* arch/powerpc/perf/isa207-common.c: the fifth and sixth counter take instructions and cycles. */
static bool fits_power(const Pmu *pmu, const Event *const *events, size_t n) {
    return count_general(events, n, CYCLES | INSTRUCTIONS) <= pmu->n_counters;
}

static bool always_fits(const Pmu *pmu, const Event *const *events, size_t n) {
    return true;
}

/* arch/s390/kernel/perf_cpum_cf.c */
static int check_counter_set(const Event *event, const Group *group) {
    uint64_t number = event->identity.config;
    unsigned set = number < 32    ? 0x02
                   : number < 64  ? 0x04
                   : number < 128 ? 0x08
                   : number < 448 ? 0x01
                                  : 0x20;

    if (event->attr.type != event->pmu->type &&
        !is_generic_event(event, PERF_COUNT_HW_CPU_CYCLES) &&
        !is_generic_event(event, PERF_COUNT_HW_INSTRUCTIONS))
        return event->attr.type == PERF_TYPE_HARDWARE ? -EOPNOTSUPP : -ENOENT;
    return event->pmu->settings[SETTING_AUTHORITY] & set ? check_uncore(event, group) : -ENOENT;
}

/* arch/powerpc/perf/hv-24x7.c: the domains 1 and 2 are a chip's and a core's. */
static int check_24x7(const Event *event, const Group *group) {
    uint64_t domain = event->attr.config & 0xf;

    if (domain == 0 || domain > 6 || (event->attr.config >> 32) % 8 != 0)
        return -EINVAL;
    if (!event->pmu->settings[SETTING_AUTHORITY] &&
        (domain <= 2 || (event->attr.config1 & 0xffff) != 0xffff))
        return -EACCES;
    return event->pmu->settings[SETTING_OUTAGE] ? -EIO : check_uncore(event, group);
}

/* arch/powerpc/perf/hv-gpci.c: an index of -1 stands for the partition that asks. */
static int check_gpci(const Event *event, const Group *group) {
    uint64_t length = event->attr.config1 >> 24 & 0xff;

    if (length < 1 || length > 8 || event->pmu->settings[SETTING_OUTAGE])
        return -EINVAL;
    if (!event->pmu->settings[SETTING_AUTHORITY] && event->attr.config >> 32 != UINT32_MAX)
        return -EPERM;
    return check_uncore(event, group);
}

/* Both drivers take a failed call for a value of 0, and add the difference. */
static uint64_t read_hypervisor(Event *event) {
    return event->value - event->pmu->settings[SETTING_OUTAGE];
}

/* drivers/gpu/drm/amd/amdgpu/amdgpu_pmu.c: only opening arms a counter. */
static uint64_t read_gpu(Event *event) {
    return event->resets_at_open == event->pmu->settings[SETTING_RESETS] ? event->value : 0;
}

static int accept_any(const Event *event, const Group *group) {
    return 0;
}

/* drivers/gpu/drm/xe/xe_pmu.c of Linux 6.16: each read adds the frequency, which is the "rate". */
static uint64_t read_xe(Event *event) {
    uint64_t id = event->attr.config & 0xfff;

    return id == 4 || id == 5 ? (event->levels_read += event_rate(event)) : event->value;
}

static const Driver drivers[] = {
    {"software", .check = check_software},
    {"tracepoint", .check = accept_any},
    {"core", .takes_generic = true, .check = check_core, .fits = fits_by_number},
    {"intel", .takes_generic = true, .check = check_intel, .fits = fits_intel},
    {"arm", .takes_generic = true, .check = check_arm, .fits = fits_arm},
    {"power", .takes_generic = true, .check = check_core, .fits = fits_power},
    {"cpum_cf", .takes_generic = true, .check = check_counter_set, .fits = always_fits},
    {"uncore", .per_socket = true, .check = check_uncore, .fits = fits_by_number},
    {"free_uncore", .per_socket = true, .check = check_uncore, .fits = always_fits},
    {"free", .check = check_uncore, .fits = always_fits},
    {"hv_24x7", .check = check_24x7, .fits = always_fits, .read = read_hypervisor},
    {"hv_gpci", .check = check_gpci, .fits = always_fits, .read = read_hypervisor},
    {"amdgpu", .check = accept_any, .fits = fits_by_number, .read = read_gpu},
    {"xe", .check = accept_any, .fits = always_fits, .read = read_xe},
};

const Driver *driver_find(const char *name) {
    for (size_t i = 0; i < ELEMENTSOF(drivers); i++)
        if (strcmp(drivers[i].name, name) == 0)
            return &drivers[i];
    return NULL;
}
