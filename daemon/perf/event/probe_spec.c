/* SPDX-License-Identifier: MIT */
/* The syntax of probes. */
#include "perf/event/syntax.h"

static const char *const prefixes[] = {
    [PROBE_KERNEL] = "kprobe:", [PROBE_FUNCTION] = "uprobe:", [PROBE_USDT] = "usdt:"};

/* Appends what is between the quotes. Returns what follows them, or NULL if they are not closed. */
static const char *take_quoted(const char *text, Buffer *out) {
    for (text++; *text; text++) {
        if (*text == '"' && *++text != '"')
            return text;
        buffer_putc(out, *text);
    }
    return NULL;
}

/* A path may hold colons, so the name is taken from the end. Those of C++ come in pairs. */
static const char *find_separator(const char *rest, ProbeKind kind) {
    const char *quoted = strstr(rest, ":\""), *last = strrchr(rest, ':');

    if (quoted || !last)
        return quoted;
    if (kind == PROBE_FUNCTION) {
        for (const char *p = last; p > rest; p--)
            if (*p == ':' && p[-1] != ':' && p[1] != ':')
                return p;
        return NULL;
    }

    const char *before = memrchr(rest, ':', (size_t)(last - rest));
    if (before && !strchr(before, '/'))
        return before;
    return is_glob(last) && !strchr(last, '/') ? last : NULL;
}

/* Returns what follows the path and its colon, or NULL. */
static const char *take_path(const char *rest, ProbeKind kind, Buffer *out) {
    const char *separator = rest[0] == '"' ? take_quoted(rest, out) : find_separator(rest, kind);

    if (!separator || *separator != ':')
        return NULL;
    if (rest[0] != '"')
        buffer_add(out, rest, (size_t)(separator - rest));
    return separator + 1;
}

static bool take_name(const char *text, Buffer *out) {
    if (text[0] == '"') {
        const char *rest = take_quoted(text, out);
        return rest && !*rest;
    }
    buffer_puts(out, text);
    return text[0] != ':' && !endswith(text, ":") && !strpbrk(text, " \t,");
}

static bool is_well_formed(const ProbeSpec *spec) {
    if (spec->kind == PROBE_KERNEL)
        return spec->name[0] && !is_glob(spec->name) && !strpbrk(spec->name, ":/");
    if (spec->kind == PROBE_USDT && !strchr(spec->name, ':') && !probe_spec_is_glob(spec))
        return false;
    return spec->name[0] && spec->path[0] && (spec->path[0] == '/' || !strchr(spec->path, '/'));
}

int probe_spec_parse(const char *text, ProbeSpec *ret, Error *error) {
    static const char *const forms[] = {
        [PROBE_KERNEL] = "SYMBOL, without globs",
        [PROBE_FUNCTION] = "/PATH:SYMBOL, with double quotes around a SYMBOL that has spaces",
        [PROBE_USDT] = "/PATH:PROVIDER:NAME"};
    CLEANUP(probe_spec_done) ProbeSpec spec = {PROBE_KERNEL};
    AUTO_BUFFER Buffer path = {0}, name = {0};

    while (spec.kind <= PROBE_USDT && !startswith(text, prefixes[spec.kind]))
        spec.kind++;
    if (spec.kind > PROBE_USDT)
        return 0;

    const char *rest = text + strlen(prefixes[spec.kind]);
    if (spec.kind != PROBE_KERNEL)
        rest = take_path(rest, spec.kind, &path);
    bool is_whole = rest && take_name(rest, &name);
    spec.is_quoted = rest && rest[0] == '"';
    spec.name = buffer_take(&name);
    if (!spec.name || (spec.kind != PROBE_KERNEL && !(spec.path = buffer_take(&path))))
        return -ENOMEM;
    if (!is_whole || !is_well_formed(&spec))
        return refuse(error, "write %s%s", prefixes[spec.kind], forms[spec.kind]);
    *ret = TAKE_STRUCT(spec);
    return 1;
}

void probe_spec_done(ProbeSpec *spec) {
    free(spec->path);
    free(spec->name);
    *spec = (ProbeSpec){0};
}

/* The star of a Go method, as in main.(*Till).Ring, is no wildcard. */
static bool has_wildcard(const char *name) {
    for (const char *p = name; (p = strpbrk(p, "*?[")); p++)
        if (p - name < 2 || !startswith(p - 2, ".(*") || p[1] == ')')
            return true;
    return false;
}

bool probe_spec_is_glob(const ProbeSpec *spec) {
    return !spec->is_quoted && has_wildcard(spec->name);
}

static bool has_lone_colon(const char *name) {
    for (const char *p = name; (p = strchr(p, ':')); p += 2)
        if (p == name || p[1] != ':' || !p[2] || p[2] == ':')
            return true;
    return false;
}

static void put_part(Buffer *out, const char *text, bool needs_quotes) {
    if (!needs_quotes && !strpbrk(text, " \t,\"'#;{}")) {
        buffer_puts(out, text);
        return;
    }
    buffer_putc(out, '"');
    for (; *text; text++)
        buffer_add(out, *text == '"' ? "\"\"" : text, *text == '"' ? 2 : 1);
    buffer_putc(out, '"');
}

char *probe_spec_text(const ProbeSpec *spec, const char *name) {
    const char *colon = strchr(name, ':');
    bool is_ambiguous = spec->kind == PROBE_USDT ? !colon || colon == name || !colon[1] ||
                                                       strchr(colon + 1, ':') || strchr(name, '/')
                                                 : has_lone_colon(name);
    Buffer text = {0};

    buffer_puts(&text, prefixes[spec->kind]);
    put_part(&text, spec->path, strchr(spec->path, ':'));
    buffer_putc(&text, ':');
    put_part(&text, name, is_ambiguous || has_wildcard(name));
    return buffer_take(&text);
}
