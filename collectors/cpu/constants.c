/* SPDX-License-Identifier: MIT */
#include "collectors/cpu/constants.h"

#include <math.h>

#include "perf/counting/diagnose.h"
#include "sampler/machine.h"

/* NaN if sysfs does not say. */
static double count_units(const Planner *planner, Level level) {
    const char *sysfs = planner->discovery->config->sysfs;
    struct {
        int socket, unit;
    } *seen = calloc(CPUS_MAX, sizeof(*seen));
    AUTO_FREE void *owner = seen;
    size_t n = 0;

    CPUSET_FOREACH(cpu, &planner->cpus.online) {
        int socket = machine_unit_of(sysfs, cpu, LEVEL_SOCKET),
            unit = level == LEVEL_CORE ? machine_first_sibling(sysfs, cpu, level)
                                       : machine_unit_of(sysfs, cpu, level);
        size_t i = 0;

        if (!owner || socket < 0 || (unit < 0 && level != LEVEL_DIE))
            return NAN;
        while (i < n && (seen[i].socket != socket || seen[i].unit != unit))
            i++;
        seen[i].socket = socket;
        seen[i].unit = unit;
        n += i == n;
    }
    return (double)n;
}

static double count_cpus(const CpuSet *cpus) {
    double n = 0;

    CPUSET_FOREACH(cpu, cpus)
        n++;
    return n;
}

static double smt_on(const Planner *planner) {
    double n_cores = count_units(planner, LEVEL_CORE);

    if (isnan(n_cores))
        return NAN;
    return n_cores < count_cpus(&planner->cpus.online);
}

/* Whether each series is a sum over whole cores. */
static double core_wide(const Planner *planner) {
    const SectionConfig *section = planner->discovery->section;
    bool has_all_cpus = count_cpus(&planner->cpus.allowed) == count_cpus(&planner->cpus.online);

    return !section_has_targets(section) &&
           (smt_on(planner) == 0 || (section->per != PER_CPU && has_all_cpus));
}

static double slots_of(const Pmu *pmu) {
    AUTO_FREE char *text = NULL;
    uint64_t slots;

    if (!pmu || read_text(&text, "%s/caps/slots", pmu->path) < 0 || parse_u64(text, &slots) < 0)
        return NAN;
    return slots > 0 ? (double)slots : NAN;
}

static double value_of(Planner *planner, const Pmu *pmu, const char *name) {
    const Config *config = planner->discovery->config;
    CpuSet present;
    Facts facts = {0};

    if (strcasecmp(name, "#smt_on") == 0)
        return smt_on(planner);
    if (strcasecmp(name, "#system_tsc_freq") == 0) {
        double hertz = processor_reference_hertz(config->procfs);

        return hertz > 0 ? hertz : NAN;
    }
    if (streq(name, "#core_wide"))
        return core_wide(planner);
    if (streq(name, "#num_cpus"))
        return machine_present_cpus(config->sysfs, &present) < 0 ? NAN : count_cpus(&present);
    if (streq(name, "#num_cpus_online"))
        return count_cpus(&planner->cpus.online);
    if (streq(name, "#num_cores"))
        return count_units(planner, LEVEL_CORE);
    if (streq(name, "#num_dies"))
        return count_units(planner, LEVEL_DIE);
    if (streq(name, "#num_packages"))
        return count_units(planner, LEVEL_SOCKET);
    if (streq(name, "#slots"))
        return slots_of(pmu);
    if (streq(name, "#has_pmem"))
        return path_exists("%s/firmware/acpi/tables/NFIT", config->sysfs);
    if (!streq(name, "#in_guest"))
        return NAN;
    facts_gather(&facts, config->procfs);
    return facts.virtual_machine;
}

int argument_of(const char *call, const char *function, char **ret) {
    const char *rest = startswith(call, function);

    *ret = rest && *rest == '(' ? strndup(rest + 1, strlen(rest) - 2) : NULL;
    return rest && *rest == '(' && !*ret ? -ENOMEM : 0;
}

int machine_constant(Planner *planner, const Pmu *pmu, const char *name, Meaning *ret,
                     Error *error) {
    AUTO_FREE char *wanted = NULL;

    if (argument_of(name, "strcmp_cpuid_str", &wanted) < 0)
        return -ENOMEM;
    ret->is_number = true;
    ret->number = wanted ? processor_matches(planner_processor(planner), wanted)
                         : value_of(planner, pmu, name);
    return isnan(ret->number)
               ? refuse(error, "it needs %.100s, which this machine does not tell", name)
               : 0;
}

bool is_machine_wide(const char *name) {
    return startswith(name, "#num_") || startswith(name, "source_count(");
}
