/* SPDX-License-Identifier: MIT */
#include "perf/probe/kernel_functions.h"

#include "perf/probe/names.h"

/* Cuts "[ADDRESS TYPE ]SYMBOL[ MODULE]" to its symbol. NULL if that is no function's. */
static const char *parse_line(char *line, uint64_t *ret_address) {
    char *symbol = line + strcspn(line, " ");

    *ret_address = 0;
    if (symbol[0] && symbol[1] && symbol[2] == ' ') {
        if (!strchr("tTwW", symbol[1]))
            return NULL;
        *ret_address = strtoull(line, NULL, 16);
        line = symbol + 3;
    }
    line[strcspn(line, " \t\n")] = '\0';
    return line;
}

/* The kernel takes the first of several symbols of one name, or refuses them all. */
static Failure *settle_addresses(KernelEntries *entries) {
    FOREACH(entry, entries->items, entries->n) {
        size_t n_namesakes = 0;

        FOREACH(other, entries->items, entries->n)
            n_namesakes += streq(other->symbol, entry->symbol);
        if (n_namesakes == 1)
            entry->address = 0;
        else if (entry->address == 0)
            return failure_new(REASON_PERMISSION, 0,
                               "let pmud read the addresses in /proc/kallsyms: that takes "
                               "CAP_SYSLOG, kernel.kptr_restrict below 2, and no "
                               "ProtectKernelTunables=",
                               "the kernel has %zu functions called %s, and hides their addresses",
                               n_namesakes, entry->symbol);
    }
    return NULL;
}

static bool has_address(const KernelEntries *entries, uint64_t address) {
    FOREACH(entry, entries->items, address != 0 ? entries->n : 0)
        if (entry->address == address)
            return true;
    return false;
}

Failure *read_kernel_entries(FILE *list, const char *name, KernelEntries *ret) {
    char line[MANGLED_MAX];
    uint64_t address;

    while (fgets(line, sizeof(line), list)) {
        const char *symbol = parse_line(line, &address);
        SymbolRole role = SYMBOL_WHOLE;

        if (!symbol || !startswith(symbol, name) ||
            (!streq(symbol, name) && symbol_stem(symbol, &role) != strlen(name)))
            continue;
        ret->is_split |= role == SYMBOL_PART;
        if (role >= SYMBOL_COLD || has_address(ret, address))
            continue;
        if (ret->n == KERNEL_ENTRIES_MAX)
            return failure_new(REASON_UNSUPPORTED, 0, "probe another place",
                               "the kernel has more than %d copies of %s", KERNEL_ENTRIES_MAX,
                               name);
        ret->items[ret->n] = (KernelEntry){strdup(symbol), address};
        if (!ret->items[ret->n++].symbol)
            return failure_from_errno(ENOMEM, "%s", name);
    }
    if (ferror(list))
        return failure_from_errno(errno, "listing the kernel's functions");
    if (ret->n == 0 && ret->is_split)
        return failure_new(REASON_UNSUPPORTED, 0, "probe another place",
                           "the compiler has inlined the start of %s everywhere, and left only a "
                           "piece",
                           name);
    return settle_addresses(ret);
}

static Failure *read_file(const char *directory, const char *file, const char *name,
                          KernelEntries *ret) {
    char path[PATH_MAX];

    (void)snprintf(path, sizeof(path), "%s/%s", directory, file);
    FILE *list = fopen(path, "re");
    if (!list)
        return errno == ENOMEM || errno == EMFILE ? failure_from_errno(errno, "%s", path) : NULL;

    Failure *failure = read_kernel_entries(list, name, ret);
    (void)fclose(list);
    return failure;
}

Failure *find_kernel_entries(const char *procfs, const char *sysfs, const char *name,
                             KernelEntries *ret) {
    Failure *failure = read_file(procfs, "kallsyms", name, ret);

    /* systemd's ProtectKernelTunables= hides the first. */
    if (!failure && ret->n == 0)
        failure = read_file(sysfs, "kernel/tracing/available_filter_functions", name, ret);
    if (failure || ret->n > 0)
        return failure;
    ret->items[ret->n++].symbol = strdup(name);
    return ret->items->symbol ? NULL : failure_from_errno(ENOMEM, "%s", name);
}

void kernel_entries_done(KernelEntries *entries) {
    FOREACH(entry, entries->items, entries->n)
        free(entry->symbol);
    *entries = (KernelEntries){0};
}
