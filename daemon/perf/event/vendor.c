/* SPDX-License-Identifier: MIT */
#include "perf/event/vendor.h"

#include <perfmon/pfmlib_perf_event.h>
#include <pthread.h>

#include "base/library.h"
#include "perf/event/syntax.h"

#define LIBRARY "libpfm.so.4"

/* Guards every call into libpfm4, which is not thread-safe. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define PFM_FUNCTIONS(X)         \
    X(pfm_initialize)            \
    X(pfm_strerror)              \
    X(pfm_get_os_event_encoding) \
    X(pfm_get_pmu_info) X(pfm_get_event_next) X(pfm_get_event_info) X(pfm_get_event_attr_info)
DECLARE_LIBRARY(pfm, PFM_FUNCTIONS);
DEFINE_LIBRARY(pfm, LIBRARY, PFM_FUNCTIONS);

static bool load(void) {
    static bool ready;

    if (!ready)
        ready = pfm_load() >= 0 && pfm.pfm_initialize() == PFM_SUCCESS;
    return ready;
}

static bool is_of_core_pmu(int index) {
    pfm_event_info_t event = {.size = sizeof(event)};
    pfm_pmu_info_t pmu = {.size = sizeof(pmu)};

    return pfm.pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) == PFM_SUCCESS &&
           pfm.pfm_get_pmu_info(event.pmu, &pmu) == PFM_SUCCESS && pmu.type == PFM_PMU_TYPE_CORE;
}

static Failure *encode(const char *name, Encoding *ret, unsigned *ret_exclude) {
    struct perf_event_attr attr = {.size = sizeof(attr)};
    pfm_perf_encode_arg_t argument = {.attr = &attr, .size = sizeof(argument)};

    if (!load())
        return failure_new(
            REASON_NOT_FOUND, 0,
            "install libpfm4 for vendors' event names, or check the spelling with 'pmud list'",
            "the kernel has no event of this name, and " LIBRARY " cannot be loaded");

    int r = pfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT,
                                          &argument);
    if (r == PFM_ERR_NOTFOUND || (r == PFM_SUCCESS && !is_of_core_pmu(argument.idx)))
        return failure_new(
            REASON_NOT_FOUND, 0, SEE_LIST,
            "neither the kernel nor libpfm4 has a core event of this name for this CPU");
    if (r != PFM_SUCCESS)
        return failure_new(REASON_INVALID, 0, SEE_LIST, "libpfm4 refuses it: %s",
                           pfm.pfm_strerror(r));

    *ret = (Encoding){attr.type, {attr.config, attr.config1, attr.config2}};
    *ret_exclude =
        (attr.exclude_user ? EXCLUDE_USER : 0U) | (attr.exclude_kernel ? EXCLUDE_KERNEL : 0U);
    return NULL;
}

Failure *vendor_encode(const char *name, Encoding *ret, unsigned *ret_exclude) {
    pthread_mutex_lock(&lock);
    Failure *failure = encode(name, ret, ret_exclude);
    pthread_mutex_unlock(&lock);
    return failure;
}

static int list_event(int index, Strings *names) {
    pfm_event_info_t event = {.size = sizeof(event)};
    size_t before = names->n;

    if (pfm.pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS)
        return 0;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t attribute = {.size = sizeof(attribute)};

        if (pfm.pfm_get_event_attr_info(index, i, PFM_OS_NONE, &attribute) != PFM_SUCCESS ||
            attribute.type != PFM_ATTR_UMASK)
            continue;

        AUTO_FREE char *name = format_text("%s:%s", event.name, attribute.name);
        if (!name || strings_add(names, name) < 0)
            return -ENOMEM;
    }
    return names->n == before ? strings_add(names, event.name) : 0;
}

int vendor_list(Strings *names) {
    int r = 0;

    pthread_mutex_lock(&lock);
    bool loaded = load();
    for (pfm_pmu_t id = PFM_PMU_NONE; loaded && id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof(pmu)};

        if (pfm.pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; r >= 0 && index != -1;
             index = pfm.pfm_get_event_next(index))
            r = list_event(index, names);
    }
    pthread_mutex_unlock(&lock);
    return r;
}
