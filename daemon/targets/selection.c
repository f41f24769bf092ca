/* SPDX-License-Identifier: MIT */
#include "targets/selection.h"

#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

/* pod<UID>, or kubepods-<CLASS>-pod<UID>.slice with _ for -, which :<RUNTIME>:<ID> may follow. A
 * static pod's UID has no dashes. */
static bool find_pod(const char *component, char uid[static 37]) {
    const char *slice = strstr(component, ".slice");
    bool is_slice = slice && strchr(":", slice[strlen(".slice")]);
    const char *dash = is_slice ? memrchr(component, '-', (size_t)(slice - component)) : NULL;
    const char *start = startswith(dash ? dash + 1 : component, "pod");
    size_t length = start ? strspn(start, HEX_DIGITS "-_") : 0;

    if ((length != 32 && length != 36) || (dash ? start + length != slice : start[length] != '\0'))
        return false;
    (void)snprintf(uid, 37, "%.*s", (int)length, start);
    for (char *underscore; (underscore = strchr(uid, '_'));)
        *underscore = '-';
    return true;
}

/* <ID>, <RUNTIME>-<ID> or <RUNTIME>:<ID>, with or without .scope. conmon is no container. */
static bool find_container(const char *component, char id[static CONTAINER_ID_LENGTH + 1]) {
    size_t length = strlen(component) - (endswith(component, ".scope") ? strlen(".scope") : 0);

    if (length < CONTAINER_ID_LENGTH || strstr(component, "conmon-"))
        return false;
    const char *start = component + length - CONTAINER_ID_LENGTH;
    if (strspn(start, HEX_DIGITS) != CONTAINER_ID_LENGTH ||
        (start > component && !strchr("-:", start[-1])))
        return false;
    (void)snprintf(id, CONTAINER_ID_LENGTH + 1, "%s", start);
    return true;
}

Label *cgroup_labels(const char *path) {
    char component[NAME_MAX + 1], pod[37] = "", container[CONTAINER_ID_LENGTH + 1] = "";
    LabelBuilder labels = {0};
    int depth = 0;

    for (const char *p = path; *(p += strspn(p, "/")); p += strcspn(p, "/"), depth++) {
        (void)snprintf(component, sizeof(component), "%.*s", (int)strcspn(p, "/"), p);
        if (!find_pod(component, pod) || strchr(component, ':'))
            (void)find_container(component, container);
    }
    labels_add(&labels, LABEL_TARGET, "cgroup", path);
    labels_add_number(&labels, LABEL_TARGET, "depth", depth);
    if (pod[0])
        labels_add(&labels, LABEL_TARGET, "pod_uid", pod);
    if (container[0])
        labels_add(&labels, LABEL_TARGET, "container_id", container);
    return labels_copy(labels.items);
}

PathMatch cgroup_glob_match(const char *glob, const char *name) {
    char pattern[PATH_MAX];
    size_t length = strlen(glob += strspn(glob, "/"));

    while (length > 0 && glob[length - 1] == '/')
        length--;
    if (glob[length] != '\0') {
        (void)snprintf(pattern, sizeof(pattern), "%.*s", (int)length, glob);
        glob = pattern;
    }
    return path_glob_match(glob, name + (name[0] == '/'));
}

bool command_glob_match(const char *glob, const char *name) {
    return glob_matches(glob, name) || (strlen(name) == COMMAND_MAX && startswith(glob, name));
}

static bool any_matches(const SectionConfig *section, const List *globs, const char *name) {
    FOREACH(glob, globs->items, globs->n)
        if (section->cgroups.n > 0 ? cgroup_glob_match(glob->text, name).itself
                                   : command_glob_match(glob->text, name))
            return true;
    return false;
}

bool section_excludes(const SectionConfig *section, const char *name) {
    return any_matches(section, &section->exclude, name);
}

bool section_selects(const SectionConfig *section, const char *name) {
    return any_matches(section, section->cgroups.n > 0 ? &section->cgroups : &section->processes,
                       name) &&
           !section_excludes(section, name);
}

/* An empty value would be no label to Prometheus. */
static int add_matches(const SectionConfig *section, const char *name, LabelBuilder *labels,
                       Strings *values) {
    for (size_t i = 0; i < section->n_label_patterns; i++) {
        regmatch_t groups[2];

        int r = regexec(&section->label_patterns[i], name, ELEMENTSOF(groups), groups, 0);
        if (r != 0 && r != REG_NOMATCH)
            return -ENOMEM;
        if (r != 0 || groups[1].rm_eo <= groups[1].rm_so)
            continue;

        AUTO_FREE char *value =
            strndup(name + groups[1].rm_so, (size_t)(groups[1].rm_eo - groups[1].rm_so));
        if (!value || strings_add(values, value) < 0)
            return -ENOMEM;
        labels_add(labels, LABEL_TARGET, section->labels.items[i].name,
                   values->items[values->n - 1]);
    }
    return 0;
}

Label *target_labels(const SectionConfig *section, const char *name, pid_t thread) {
    AUTO_FREE Label *own = section->cgroups.n > 0 ? cgroup_labels(name) : NULL;
    AUTO_STRINGS Strings values = {0};
    LabelBuilder labels = {0};

    if (section->cgroups.n > 0 && (!own || section->labels.n == 0))
        return TAKE_PTR(own);
    if (own)
        labels_add_all(&labels, own);
    else
        labels_add(&labels, LABEL_TARGET, "process", name);
    if (thread != 0)
        labels_add_number(&labels, LABEL_TARGET, "thread", thread);
    return add_matches(section, name, &labels, &values) < 0 ? NULL : labels_copy(labels.items);
}
