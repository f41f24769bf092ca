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

/* libpfm4 gives PMU::EVENT:MASK:MODIFIER=VALUE. */
static void spell_as_perf(const char *full, char *name, size_t size) {
    const char *start = strstr(full, "::") ? strstr(full, "::") + 2 : full,
               *end = strchrnul(start, '=');

    while (*end && end > start && *end != ':')
        end--;
    (void)snprintf(name, size, "%.*s", (int)(end - start), start);
    for (char *colon = name; (colon = strchr(colon, ':'));)
        *colon = '.';
}

/* Returns libpfm4's code. */
static int ask(const char *name, VendorEvent *ret) {
    struct perf_event_attr attr = {.size = sizeof(attr)};
    AUTO_FREE char *full = NULL;
    pfm_perf_encode_arg_t argument = {.attr = &attr, .fstr = &full, .size = sizeof(argument)};

    int r = pfm.pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3 | PFM_PLMH, PFM_OS_PERF_EVENT,
                                          &argument);
    if (r != PFM_SUCCESS)
        return r;
    *ret = (VendorEvent){{attr.type, {attr.config, attr.config1, attr.config2}},
                         (attr.exclude_user ? EXCLUDE_USER : 0U) |
                             (attr.exclude_kernel ? EXCLUDE_KERNEL : 0U)};
    spell_as_perf(or_empty(full), ret->name, sizeof(ret->name));
    return is_of_core_pmu(argument.idx) ? PFM_SUCCESS : PFM_ERR_NOTFOUND;
}

/* libpfm4's tables for each kind of Intel's cores. The last has the architecture's own events, and
 * is all that libpfm4 4.13 knows of a hybrid CPU. */
static const char *const *tables_for(const char *pmu) {
    static const char *const p_cores[] = {"adl_glc", "ix86arch", NULL},
                             *const e_cores[] = {"adl_grt", "ix86arch", NULL},
                             *const none[] = {NULL};

    return streq(pmu, "cpu_core") ? p_cores : streq(pmu, "cpu_atom") ? e_cores : none;
}

static int ask_for_pmu(const char *name, const char *pmu, VendorEvent *ret) {
    const char *const *tables = tables_for(strstr(name, "::") ? "" : or_empty(pmu));
    int r = *tables ? PFM_ERR_NOTFOUND : ask(name, ret);

    for (; *tables && r == PFM_ERR_NOTFOUND; tables++) {
        char full[EVENT_MAX + 32];

        (void)snprintf(full, sizeof(full), "%s::%s", *tables, name);
        r = ask(full, ret);
        ret->fits_pmu = r == PFM_SUCCESS;
    }
    return r == PFM_ERR_NOTFOUND && pmu && streq(pmu, "cpu_core") ? ask(name, ret) : r;
}

static Failure *encode(const char *name, const char *pmu, VendorEvent *ret) {
    VendorEvent plain;

    if (!load())
        return failure_new(
            REASON_NOT_FOUND, 0,
            "install libpfm4 for vendors' event names, or check the spelling with 'pmud list'",
            "the kernel has no event of this name, and " LIBRARY " cannot be loaded");

    int r = ask_for_pmu(name, pmu, ret);
    if (r == PFM_ERR_NOTFOUND)
        return failure_new(
            REASON_NOT_FOUND, 0, SEE_LIST,
            "neither the kernel nor libpfm4 has a core event of this name for this CPU");
    if (r != PFM_SUCCESS)
        return failure_new(REASON_INVALID, 0, SEE_LIST, "libpfm4 refuses it: %s",
                           pfm.pfm_strerror(r));
    ret->plain =
        ask_for_pmu(ret->name, pmu, &plain) == PFM_SUCCESS ? plain.encoding : ret->encoding;
    return NULL;
}

Failure *vendor_encode(const char *name, const char *pmu, VendorEvent *ret) {
    pthread_mutex_lock(&lock);
    Failure *failure = encode(name, pmu, ret);
    pthread_mutex_unlock(&lock);
    return failure;
}

bool vendor_codes_agree(const Encoding *a, const Encoding *b) {
    /* x86's bits for user, kernel, interrupt and enable. */
    const uint64_t kernels_own = 0x530000;

    return ((a->config[0] ^ b->config[0]) & ~kernels_own) == 0 && a->config[1] == b->config[1];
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
