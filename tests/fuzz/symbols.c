/* SPDX-License-Identifier: MIT */
#include "fuzz.h"
#include "perf/probe/go_table.h"
#include "perf/probe/kernel_functions.h"
#include "perf/probe/names.h"

/* The input is a symbol, a list of the kernel's symbols, and Go's table. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(source_names_done) SourceNames names = {0}, go_names = {0};
    CLEANUP(kernel_entries_done) KernelEntries entries = {0};
    AUTO_FREE char *text = text_of(data, size);
    GoFunction function;
    SymbolRole role;
    GoTable table;

    FILE *list = fmemopen(text, strlen(text) + 1, "r");
    assert(list);
    failure_unref(read_kernel_entries(list, "f", &entries));
    (void)fclose(list);

    (void)source_names_of_go(text, &go_names);
    text[symbol_stem(text, &role)] = '\0';
    (void)source_names_demangle(text, &names);

    if (go_table_parse(data, size, &table))
        for (size_t i = 0; i < table.n_functions; i++)
            if (go_table_find(&table, go_table_address(&table, i), &function))
                assert(strlen(function.name) < size);
    return 0;
}
