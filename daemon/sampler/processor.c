/* SPDX-License-Identifier: MIT */
#include "sampler/processor.h"

#include <math.h>

#include "base/text.h"
#include "sampler/machine.h"

#define MIDR_REVISION_BITS 0x00f0000fULL

static bool identify_x86(const char *procfs, char *ret) {
    AUTO_FREE char *vendor = NULL;
    long long family = machine_cpuinfo_number(procfs, "cpu family");

    if (family < 0 || machine_cpuinfo(procfs, "vendor_id", &vendor) < 0)
        return false;
    (void)snprintf(ret, PROCESSOR_ID_MAX, "%.20s-%lld-%llX-%llX", vendor, family,
                   machine_cpuinfo_number(procfs, "model"),
                   MAX(machine_cpuinfo_number(procfs, "stepping"), 0));
    return true;
}

static bool identify_arm(const char *procfs, char *ret) {
    static const struct {
        const char *key;
        unsigned shift;
    } fields[] = {
        {"CPU implementer", 24}, {"CPU variant", 20}, {"CPU part", 4}, {"CPU revision", 0}};
    unsigned long long midr = 0xf0000;

    FOREACH(field, fields, ELEMENTSOF(fields)) {
        long long value = machine_cpuinfo_number(procfs, field->key);

        if (value < 0)
            return false;
        midr |= (unsigned long long)value << field->shift;
    }
    (void)snprintf(ret, PROCESSOR_ID_MAX, "0x%016llx", midr);
    return true;
}

/* revision : 2.2 (pvr 004e 1202) */
static bool identify_power(const char *procfs, char *ret) {
    AUTO_FREE char *revision = NULL;
    const char *pvr =
        machine_cpuinfo(procfs, "revision", &revision) < 0 ? NULL : strstr(revision, "(pvr ");

    if (!pvr || strlen(pvr) < strlen("(pvr 004e 1202"))
        return false;
    (void)snprintf(ret, PROCESSOR_ID_MAX, "0x%.4s%.4s", pvr + strlen("(pvr "),
                   pvr + strlen("(pvr 004e "));
    return true;
}

/* POWER has a line "machine" too, but no number in it. */
static bool identify_s390(const char *procfs, char *ret) {
    long long type = machine_cpuinfo_number(procfs, "machine");

    return type >= 0 && snprintf(ret, PROCESSOR_ID_MAX, "IBM,%lld", type) > 0;
}

void processor_identify(const char *procfs, char ret[static PROCESSOR_ID_MAX]) {
    if (!identify_x86(procfs, ret) && !identify_arm(procfs, ret) && !identify_power(procfs, ret) &&
        !identify_s390(procfs, ret))
        (void)snprintf(ret, PROCESSOR_ID_MAX, "unknown");
}

bool processor_matches(const char *id, const char *wanted) {
    uint64_t midr, least;

    if (!startswith(id, "0x00000000") || parse_u64(id, &midr) < 0 || parse_u64(wanted, &least) < 0)
        return streq(id, wanted);
    return (midr & ~MIDR_REVISION_BITS) == (least & ~MIDR_REVISION_BITS) && midr >= least;
}

/* The kernel's delay loop waits on that very counter, and a BogoMIPS is half a million of its ticks
 * in a second. No other file has the frequency. */
double processor_reference_hertz(const char *procfs) {
    AUTO_FREE char *text = NULL;

    if (machine_cpuinfo(procfs, "bogomips", &text) < 0 &&
        machine_cpuinfo(procfs, "BogoMIPS", &text) < 0)
        return 0;

    double hertz = strtod(text, NULL) * 5e5;
    return isnormal(hertz) && hertz > 0 ? hertz : 0;
}
