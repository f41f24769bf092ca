/* SPDX-License-Identifier: MIT */
#include "config/syntax.h"
#include "fuzz.h"
#include "perf/event/syntax.h"

/* Whatever a file calls a function, the way that it is listed leads back to it. */
static void check_round_trip(const ProbeSpec *spec, const char *name) {
    AUTO_FREE char *text = probe_spec_text(spec, name);
    CLEANUP(probe_spec_done) ProbeSpec again = {0};

    int r = probe_spec_parse(text, &again, &(Error){0});
    assert(r == 1 && streq(again.path, spec->path) && streq(again.name, name) &&
           !probe_spec_is_glob(&again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(event_specs_done) EventSpecs specs = {0};
    AUTO_FREE char *text = text_of(data, size);
    CLEANUP(list_done) List list = {0};
    char name[] = "name";
    Error error = {0};

    (void)event_specs_parse(&(Item){name, text}, &specs, &error);
    event_specs_done(&specs);
    (void)list_split(text, (Origin){0}, true, &list, &error);
    FOREACH(item, list.items, list.n)
        if (event_specs_parse(item, &specs, &error) < 0)
            return 0;
    FOREACH(spec, specs.items, specs.n) {
        free(event_spec_terms(spec));
        (void)event_spec_is_glob(spec);
        (void)modifiers_exclude(spec->modifiers);
        if (spec->probe.path && spec->probe.kind == PROBE_FUNCTION)
            check_round_trip(&spec->probe, spec->probe.name);
    }
    return 0;
}
