/* SPDX-License-Identifier: MIT */
#include "perf/counting/code.h"

#include <inttypes.h>
#include <linux/perf_event.h>

EventCode *event_code_new(const char *name, const char *pmu, const EventTraits *traits,
                          uint64_t pmu_identity) {
    const uint64_t *config = traits->encoding.config;

    EventCode *code = malloc(sizeof(EventCode));
    if (!code)
        return NULL;
    *code = (EventCode){
        .references = 1,
        .traits = *traits,
        .name = pmu ? format_text("%s (%s)", name, pmu) : strdup(name),
        .names_pmu = pmu != NULL,
        .key = format_text("%" PRIu32 ".%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64
                           ":%x%s%s:%" PRIx64 ":%s:%s",
                           traits->encoding.type, pmu_identity, config[0], config[1], config[2],
                           config[3], traits->exclude, traits->avoid_guests ? "H" : "",
                           traits->gauge ? "g" : "", traits->file ? traits->file->version : 0,
                           or_empty(traits->symbol), or_empty(traits->filter)),
    };
    code->traits.filter = code->traits.fields = code->traits.symbol = NULL;
    code->traits.ops_data = traits->ops_data ? malloc(traits->ops_data_size) : NULL;
    if (code->traits.ops_data)
        memcpy(code->traits.ops_data, traits->ops_data, traits->ops_data_size);
    (void)probed_file_ref(traits->file);
    if (!code->name || !code->key || set_text(&code->traits.filter, traits->filter) < 0 ||
        set_text(&code->traits.fields, traits->fields) < 0 ||
        set_text(&code->traits.symbol, traits->symbol) < 0 ||
        (traits->ops_data && !code->traits.ops_data))
        event_code_unref(TAKE_PTR(code));
    return code;
}

static void event_code_free(EventCode *code) {
    free(code->name);
    free(code->key);
    free(code->traits.filter);
    free(code->traits.fields);
    free(code->traits.symbol);
    free(code->traits.ops_data);
    probed_file_unref(code->traits.file);
    free(code);
}
DEFINE_REFERENCES(EventCode, event_code, event_code_free)

bool event_code_closes_slowly(const EventCode *code) {
    return code->traits.encoding.type == PERF_TYPE_TRACEPOINT || code->traits.symbol ||
           code->traits.file;
}
