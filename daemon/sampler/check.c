/* SPDX-License-Identifier: MIT */
#include "sampler/check.h"
#include "sampler/analysis.h"

typedef struct Claimed {
    IndexKey key;
    const SectionConfig *section;
    Origin origin;
    char *name, *kind;
    Strings devices;
} Claimed;

static void claimed_free(IndexKey *key, void *userdata) {
    Claimed *claimed = CONTAINER_OF(key, Claimed, key);

    free(claimed->name);
    free(claimed->kind);
    strings_done(&claimed->devices);
    free(claimed);
}

static bool may_share(const Claimed *first, const SectionConfig *section, const char *kind,
                      const char *device) {
    return first->section == section && first->kind && kind && streq(first->kind, kind) &&
           !strings_contain(&first->devices, device);
}

static Claimed *claim(Check *check, const char *name, const char *kind, Origin origin) {
    Claimed *claimed = calloc(1, sizeof(Claimed));

    if (!claimed)
        return NULL;
    *claimed = (Claimed){.section = check->section, .origin = origin, .name = strdup(name)};
    claimed->key.text = claimed->name;
    if (!claimed->name || set_text(&claimed->kind, kind) < 0 ||
        index_add(&check->claims, &claimed->key) < 0)
        claimed_free(&TAKE_PTR(claimed)->key, NULL);
    return claimed;
}

bool check_is_claimed(const Check *check, const char *name) {
    const Claimed *claimed = INDEX_FIND(&check->claims, name, Claimed, key);

    return claimed && claimed->section == check->section;
}

int check_mode(Check *check, const char *resource, const char *mode, Origin origin) {
    const Claimed *first = INDEX_FIND(&check->claims, resource, Claimed, key);

    if (!first)
        return claim(check, resource, mode, origin) ? 0 : -ENOMEM;
    if (streq(first->kind, mode))
        return 0;
    return refuse_at(check->error, origin,
                     "this needs %s in %s mode, and %s:%u needs it in %s mode; the machine has one "
                     "mode at a time",
                     resource, mode, or_empty(first->origin.file), first->origin.line, first->kind);
}

int check_metric(Check *check, const char *name, const char *kind, const char *device,
                 Origin origin) {
    Claimed *claimed = INDEX_FIND(&check->claims, name, Claimed, key);

    if (claimed && !may_share(claimed, check->section, kind, device)) {
        Origin first = claimed->origin;

        if (!origin.file)
            origin = TAKE(first, origin);
        if (!first.file)
            return refuse_at(
                check->error, origin,
                "two metrics would be named %s: this one, and a default one; rename it", name);
        return refuse_at(check->error, origin,
                         "two metrics would be named %s: this one, and the one of %s:%u; drop one, "
                         "or rename it with event.NAME or name=",
                         name, first.file, first.line);
    }
    if (!claimed && !(claimed = claim(check, name, kind, origin)))
        return -ENOMEM;
    return kind ? strings_add(&claimed->devices, device) : 0;
}

static void check_done(Check *check) {
    index_walk(&check->claims, claimed_free, NULL);
    index_done(&check->claims);
    strings_done(&check->events);
}

static int check_sections(const Config *config, const Collector *const *collectors, Error *error) {
    CLEANUP(check_done) Check check = {.collectors = collectors, .error = error};

    FOREACH(section, config->sections, config->n_sections) {
        const Collector *collector = collector_of(section);

        int r = 0;

        check.section = section;
        check.events_vary = false;
        strings_done(&check.events);
        FOREACH(part, collector->parts, collector_n_parts(collector))
            if (r >= 0 && part->ops->check)
                r = part->ops->check(part->driver, &check);
        if (r >= 0)
            r = analysis_check(&check);
        if (r < 0)
            return r;
    }
    return 0;
}

int load_checked_config(const ConfigFile *file, const Collector *const *collectors, Config **ret,
                        Error *error) {
    CLEANUP(config_unrefp) Config *config = NULL;
    size_t n = 0;

    while (collectors[n])
        n++;

    AUTO_FREE const SectionType **types = calloc(n + 1, sizeof(SectionType *));
    if (!types)
        return -ENOMEM;
    for (size_t i = 0; i < n; i++)
        types[i] = &collectors[i]->type;

    int r = config_load(file, types, &config, error);
    if (r >= 0)
        r = check_sections(config, collectors, error);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(config);
    return 0;
}
