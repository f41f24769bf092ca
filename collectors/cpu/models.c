/* SPDX-License-Identifier: MIT */
#include "collectors/cpu/models.h"

static bool matches_whole(const char *pattern, const char *text) {
    regmatch_t match;
    regex_t regex;

    if (regcomp(&regex, pattern, REG_EXTENDED) != 0)
        return false;
    bool matches =
        regexec(&regex, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];
    regfree(&regex);
    return matches;
}

const Core *core_of(const char *processor, const Pmu *pmu) {
    static const Model *const vendors[] = {intel_models, amd_models, arm_models, ibm_models};

    FOREACH(models, vendors, ELEMENTSOF(vendors))
        for (const Model *model = *models; model->core; model++)
            if (glob_matches(model->pmu, pmu->name) &&
                matches_whole(model->processors, processor) &&
                (!model->alias || pmu_find_alias(pmu, model->alias)))
                return model->core;
    return NULL;
}

static const char *look_up(const Entry *const *tables, const char *name) {
    FOREACH(table, tables, TABLES_MAX)
        for (const Entry *entry = *table; entry && entry->name; entry++)
            if (strcasecmp(entry->name, name) == 0)
                return entry->text[0] ? entry->text : NULL;
    return NULL;
}

const char *core_terms(const Core *core, const char *event) {
    return core ? look_up(core->events, event) : NULL;
}

const char *core_formula(const Core *core, const char *name) {
    return core ? look_up(core->formulas, name) : NULL;
}
