/* SPDX-License-Identifier: MIT */
#include "perf/plan/driver.h"

#include "perf/probe/kernel_functions.h"
#include "perf/probe/locate.h"

/* The places of one name are the parts of one sum. */
static int add_place(Planner *planner, const EventSpec *spec, const ProbePlace *place,
                     DraftHandler add) {
    AUTO_FREE char *text =
        format_text("%s:%s:%s", spec->probe.kind == PROBE_USDT ? "usdt" : "uprobe",
                    spec->probe.path, place->name);
    EventSpec match = *spec;

    if (!text)
        return -ENOMEM;
    if (probe_spec_is_glob(&spec->probe))
        match.base = match.text = text;
    if (place->failure)
        return plan_failure(planner, &match, failure_ref(place->failure));
    return add(planner, &(Draft){&match, .traits = {place->encoding, .file = place->file,
                                                    .never_inherit = true}});
}

static int resolve_in_files(Planner *planner, const EventSpec *spec, DraftHandler add) {
    CLEANUP(probe_places_done) ProbePlaces places = {0};
    Failure *failure = probe_locate(planner->discovery, &spec->probe, &places);
    int r = 0;

    if (failure)
        r = (places.is_idle ? plan_absence : plan_failure)(planner, spec, failure);
    else if (places.shortfall)
        r = plan_failure(planner, spec, failure_ref(places.shortfall));
    for (size_t i = 0; r >= 0 && i < places.n_watches; i++)
        r = plan_watch(planner, TAKE_STRUCT(places.watches[i]));
    for (size_t i = 0; r >= 0 && i < places.n; i++)
        r = add_place(planner, spec, &places.items[i], add);
    return r;
}

static int resolve_in_kernel(Planner *planner, const EventSpec *spec, DraftHandler add) {
    CLEANUP(kernel_entries_done) KernelEntries entries = {0};
    const Config *config = planner->discovery->config;
    const Pmu *pmu;
    int r = 0;

    Failure *failure = probe_find_pmu(&planner->pmus, PROBE_KERNEL, &pmu);
    if (!failure)
        failure = find_kernel_entries(config->procfs, config->sysfs, spec->probe.name, &entries);
    if (failure)
        return plan_failure(planner, spec, failure);
    if (entries.is_split)
        r = discovery_note(planner->discovery,
                           "The compiler has split %s in the kernel; calls in which it has inlined "
                           "the start are not counted",
                           spec->probe.name);
    for (size_t i = 0; r >= 0 && i < entries.n; i++)
        r = add(planner, &(Draft){spec, .traits = {{pmu->type, {[2] = entries.items[i].address}},
                                                   .symbol = entries.items[i].symbol,
                                                   .never_inherit = true}});
    return r;
}

int resolve_probe(Planner *planner, const EventSpec *spec, DraftHandler add) {
    return spec->probe.kind == PROBE_KERNEL ? resolve_in_kernel(planner, spec, add)
                                            : resolve_in_files(planner, spec, add);
}

int list_probes(Discovery *discovery, Strings *events) {
    CLEANUP(probe_spec_done) ProbeSpec probe = {0};

    if (!discovery->pattern || probe_spec_parse(discovery->pattern, &probe, &(Error){0}) <= 0 ||
        !probe.path)
        return 0;
    AUTO_FAILURE Failure *failure = probe_list(&probe, events);
    return failure ? strings_add(&discovery->notes, failure->cause) : 0;
}
