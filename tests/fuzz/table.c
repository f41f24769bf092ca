/* SPDX-License-Identifier: MIT */
#include "fuzz.h"
#include "perf/event/perf_list.h"

/* The input is perf's list, or else an event table. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(name_table_done) NameTable table = {0};
    AUTO_FREE char *text = text_of(data, size);
    json_auto_t *document = NULL;

    if (table_from_perf_list(text, "x", &document, &(Error){0}) < 0)
        document = json_loads(text, 0, NULL);
    if (name_table_parse(&table, document, "x", &(Error){0}) < 0)
        return 0;
    FOREACH(event, table.events, table.n_events) {
        assert(name_table_has_event(&table, event->name));
        (void)name_table_event(&table, "hisi_sccl1_ddrc0", event->name);
    }
    return 0;
}
