/* SPDX-License-Identifier: MIT */
#include "perf/event/pmu.h"

#include <math.h>

#include "base/file.h"
#include "sampler/machine.h"

static void pmu_free(Pmu *pmu) {
    list_done(&pmu->formats);
    strings_done(&pmu->aliases);
    free(pmu->name);
    free(pmu->path);
    free(pmu);
}
DEFINE_CLEANUP(Pmu, pmu_free)

static int read_cpus(Pmu *pmu, const char *file, bool *ret_found) {
    AUTO_FREE char *text = NULL;

    int r = read_text(&text, "%s/%s", pmu->path, file);
    if (r < 0)
        return unless_gone(r);
    *ret_found = true;
    return cpuset_parse(text, &pmu->cpus);
}

static int read_formats(Pmu *pmu) {
    AUTO_STRINGS Strings names = {0};

    int r = unless_gone(list_directory(&names, "%s/format", pmu->path));
    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        Item *format = APPEND(pmu->formats.items, pmu->formats.n);
        if (!format)
            return -ENOMEM;
        format->name = TAKE_PTR(names.items[i]);
        r = read_text(&format->text, "%s/format/%s", pmu->path, format->name);
    }
    return r;
}

/* Event names may contain dots, so only these exact suffixes mark a file as an event's metadata. */
static bool is_metadata(const char *name) {
    return endswith(name, ".scale") || endswith(name, ".unit") || endswith(name, ".per-pkg") ||
           endswith(name, ".snapshot");
}

static int read_aliases(Pmu *pmu) {
    AUTO_STRINGS Strings names = {0};

    int r = unless_gone(list_directory(&names, "%s/events", pmu->path));
    for (size_t i = 0; r >= 0 && i < names.n; i++)
        if (!is_metadata(names.items[i]))
            r = strings_add(&pmu->aliases, names.items[i]);
    return r;
}

static int pmu_load(const char *sysfs, const char *name, Pmu **ret) {
    CLEANUP(pmu_freep) Pmu *pmu = calloc(1, sizeof(Pmu));
    long long type;
    struct stat st;

    if (!pmu)
        return -ENOMEM;
    pmu->name = strdup(name);
    pmu->path = format_text("%s/" PMU_DIRECTORY "/%s", sysfs, name);
    if (!pmu->name || !pmu->path)
        return -ENOMEM;
    if (stat(pmu->path, &st) < 0)
        return -errno;

    int r = read_integer(&type, "%s/type", pmu->path);
    if (r < 0)
        return r;
    if (type < 0 || type > UINT32_MAX)
        return -ERANGE;
    pmu->type = (uint32_t)type;
    pmu->identity = st.st_ino;

    r = read_cpus(pmu, "cpumask", &pmu->has_cpumask);
    if (r >= 0 && !pmu->has_cpumask)
        r = read_cpus(pmu, "cpus", &pmu->has_cpus);
    if (r >= 0)
        r = read_formats(pmu);
    if (r >= 0)
        r = read_aliases(pmu);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(pmu);
    return 0;
}

int pmu_set_scan(PmuSet *set) {
    int r = unless_gone(list_directory(&set->names, "%s/" PMU_DIRECTORY, set->sysfs));
    if (r < 0)
        return r;
    set->loaded = calloc(set->names.n + 1, sizeof(Pmu *));
    return set->loaded ? 0 : -ENOMEM;
}

int pmu_set_get(PmuSet *set, const char *name, const Pmu **ret) {
    for (size_t i = 0; i < set->names.n; i++) {
        if (!streq(set->names.items[i], name))
            continue;

        int r = set->loaded[i] ? 0 : pmu_load(set->sysfs, name, &set->loaded[i]);
        if (r >= 0)
            *ret = set->loaded[i];
        return r;
    }
    return -ENOENT;
}

bool pmu_set_has_match(const PmuSet *set, const char *pattern) {
    FOREACH(name, set->names.items, set->names.n)
        if (pmu_name_matches(pattern, *name))
            return true;
    return false;
}

bool pmu_set_has_alias(PmuSet *set, const char *pattern, const char *glob) {
    const Pmu *pmu;

    FOREACH(name, set->names.items, set->names.n) {
        if (!pmu_name_matches(pattern, *name) || pmu_set_get(set, *name, &pmu) < 0)
            continue;
        FOREACH(alias, pmu->aliases.items, pmu->aliases.n)
            if (glob_matches(glob, *alias))
                return true;
    }
    return false;
}

void pmu_set_done(PmuSet *set) {
    FOREACH(pmu, set->loaded, set->names.n)
        pmu_freep(pmu);
    free(TAKE_PTR(set->loaded));
    strings_done(&set->names);
}

size_t pmu_stem_length(const char *name) {
    const char *underscore = strrchr(name, '_');
    if (!underscore || underscore == name || !underscore[1])
        return strlen(name);

    /* Some Arm PMUs are numbered by their address. Two letters, such as cf, are a word. */
    const char *index = underscore + 1;
    bool is_index = !index[strspn(index, strlen(index) >= 3 ? "0123456789abcdef" : "0123456789")];
    return is_index ? (size_t)(underscore - name) : strlen(name);
}

bool pmu_name_matches(const char *pattern, const char *name) {
    size_t stem = pmu_stem_length(name);
    const char *shorter = startswith(name, "uncore_");

    if (glob_matches(pattern, name) ||
        (strlen(pattern) == stem && strncmp(pattern, name, stem) == 0))
        return true;
    return shorter && pmu_name_matches(pattern, shorter);
}

int pmu_field(const Pmu *pmu, const char *term, Field *ret) {
    const Item *format = list_find(&pmu->formats, term);

    if (format)
        return field_parse(format->text, ret);
    return field_builtin(term, ret) ? 0 : -ENOENT;
}

const char *pmu_find_alias(const Pmu *pmu, const char *name) {
    FOREACH(alias, pmu->aliases.items, pmu->aliases.n)
        if (strcasecmp(*alias, name) == 0)
            return *alias;
    return NULL;
}

static int read_flag(const Pmu *pmu, const char *name, const char *suffix, bool *ret) {
    AUTO_FREE char *text = NULL;

    int r = read_text(&text, "%s/events/%s.%s", pmu->path, name, suffix);
    *ret = r >= 0 && !streq(text, "0");
    return unless_gone(r);
}

int pmu_read_alias(const Pmu *pmu, const char *name, Alias *alias) {
    AUTO_FREE char *scale = NULL;
    char *end;

    *alias = (Alias){.scale = 1};
    int r = read_text(&alias->terms, "%s/events/%s", pmu->path, name);
    if (r >= 0)
        r = unless_gone(read_text(&alias->unit, "%s/events/%s.unit", pmu->path, name));
    if (r >= 0)
        r = unless_gone(read_text(&scale, "%s/events/%s.scale", pmu->path, name));
    if (r >= 0)
        r = read_flag(pmu, name, "per-pkg", &alias->per_package);
    if (r >= 0)
        r = read_flag(pmu, name, "snapshot", &alias->snapshot);
    if (r < 0 || !scale)
        return r;

    /* pmud never leaves the C locale, so the decimal mark is a point. */
    alias->scale = strtod(scale, &end);
    return *end || !isnormal(alias->scale) || alias->scale < 0 ? -EINVAL : 0;
}

void alias_done(Alias *alias) {
    free(alias->terms);
    free(alias->unit);
    *alias = (Alias){0};
}
