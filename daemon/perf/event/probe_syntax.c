/* SPDX-License-Identifier: MIT */
#include "perf/event/probe_syntax.h"

#include "base/text.h"

/* A path may hold colons, so the name is taken from the end. */
static const char *find_name(const char *rest, ProbeKind kind) {
    const char *last = strrchr(rest, ':');
    const char *before =
        last && kind == PROBE_USDT ? memrchr(rest, ':', (size_t)(last - rest)) : last;

    if (before && !strchr(before, '/'))
        return before + 1;
    return last && is_glob(last) && !strchr(last, '/') ? last + 1 : NULL;
}

int probe_spec_parse(const char *text, ProbeSpec *ret, Error *error) {
    static const char *const prefixes[] = {
        [PROBE_KERNEL] = "kprobe:", [PROBE_FUNCTION] = "uprobe:", [PROBE_USDT] = "usdt:"};
    static const char *const forms[] = {[PROBE_KERNEL] = "SYMBOL, without globs",
                                        [PROBE_FUNCTION] = "/PATH:SYMBOL",
                                        [PROBE_USDT] = "/PATH:PROVIDER:NAME"};
    ProbeKind kind = PROBE_KERNEL;

    while (kind <= PROBE_USDT && !startswith(text, prefixes[kind]))
        kind++;
    if (kind > PROBE_USDT)
        return 0;

    const char *rest = text + strlen(prefixes[kind]);
    const char *name = kind == PROBE_KERNEL ? rest : find_name(rest, kind);
    bool well_formed =
        kind == PROBE_KERNEL ? !is_glob(rest) && !strpbrk(rest, ":/") : rest[0] == '/' && name;
    if (!well_formed || !name[0] || name[0] == ':' || endswith(name, ":") || strpbrk(name, " \t,"))
        return refuse(error, "write %s%s", prefixes[kind], forms[kind]);

    *ret = (ProbeSpec){kind, kind == PROBE_KERNEL ? NULL : strndup(rest, (size_t)(name - rest) - 1),
                       strdup(name)};
    return ret->name && (ret->path || kind == PROBE_KERNEL) ? 1 : -ENOMEM;
}

void probe_spec_done(ProbeSpec *spec) {
    free(spec->path);
    free(spec->name);
    *spec = (ProbeSpec){0};
}
