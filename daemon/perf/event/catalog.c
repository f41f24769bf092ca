/* SPDX-License-Identifier: MIT */
#include "perf/event/catalog.h"

#include "base/json.h"
#include "perf/event/pmu.h"

static json_t *describe_cpus(const CpuSet *cpus, bool present) {
    AUTO_BUFFER Buffer text = {0};

    if (!present)
        return json_null();
    cpuset_format(cpus, &text);
    return json_string(buffer_text(&text));
}

static json_t *describe_alias(const char *name, const Alias *alias) {
    return json_pack("{so so so sf sb sb}", "name", json_text(name), "terms",
                     json_text(alias->terms), "unit", json_text(alias->unit), "scale", alias->scale,
                     "per_package", alias->per_package, "snapshot", alias->snapshot);
}

static json_t *describe_pmu(const Pmu *pmu) {
    json_t *formats = json_object(), *events = json_array();

    FOREACH(format, pmu->formats, pmu->n_formats)
        json_put(&formats, format->name, json_text(format->value));
    FOREACH(name, pmu->aliases.items, pmu->aliases.n) {
        CLEANUP(alias_done) Alias alias = {0};

        if (pmu_read_alias(pmu, *name, &alias) >= 0)
            json_append(&events, describe_alias(*name, &alias));
    }
    return json_pack("{so sI so so so so}", "name", json_text(pmu->name), "type",
                     (json_int_t)pmu->type, "cpumask", describe_cpus(&pmu->cpus, pmu->has_cpumask),
                     "cpus", describe_cpus(&pmu->cpus, pmu->has_cpus), "formats", formats, "events",
                     events);
}

int describe_pmus(const char *sysfs, Buffer *out) {
    CLEANUP(pmu_set_done) PmuSet set = {.sysfs = sysfs};
    JsonList list = json_list_begin(out, "pmus");
    const Pmu *pmu;

    int r = pmu_set_scan(&set);
    if (r < 0)
        return r;
    FOREACH(name, set.names.items, set.names.n)
        if (pmu_set_get(&set, *name, &pmu) >= 0)
            json_list_add(&list, describe_pmu(pmu));
    return json_list_end(&list);
}
