/* SPDX-License-Identifier: MIT */
#include "config/targets.h"

#include <ctype.h>

#include "config/options.h"

#define LABEL_KEYS_MAX 8
#define PATTERN_MAX 256
/* The C library writes a repetition out, so the product of their bounds is what it costs. */
#define REPETITIONS_MAX 4096

/* pmud's own, and those that Prometheus gives a meaning. */
static const char *const taken_names[] = {
    "cgroup",   "depth", "pod_uid",  "container_id", "process",  "thread",    "cpu",    "core",
    "cluster",  "die",   "socket",   "book",         "drawer",   "numa_node", "chip",   "domain",
    "pmu",      "set",   "cache",    "section",      "event",    "mode",      "device", "direction",
    "resource", "le",    "quantile", "job",          "instance", NULL};

static bool is_label_name(const char *name) {
    return !isdigit((unsigned char)name[0]) && !strpbrk(name, "-.") && !startswith(name, "__");
}

static const char *why_too_dear(const char *pattern) {
    unsigned long product = 1;

    if (strlen(pattern) > PATTERN_MAX)
        return "it is longer than 256 bytes";
    for (const char *p = pattern; *p; p++) {
        char *end;

        if (p[0] == '\\' && isdigit((unsigned char)p[1]))
            return "it has a back-reference";
        if (p[0] == '\\' && p[1])
            p++;
        else if (p[0] == '{') {
            unsigned long least = strtoul(p + 1, &end, 10),
                          most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;

            product *= MIN(MAX(MAX(least, most), 1), REPETITIONS_MAX + 1);
        }
        if (product > REPETITIONS_MAX)
            return "the product of its {counts} is above 4096";
    }
    return NULL;
}

static int compile_label(const Item *item, regex_t *ret, Error *error) {
    const char *why = why_too_dear(item->text);
    char message[128];

    if (!is_label_name(item->name))
        return refuse(error,
                      "a label's name has letters, digits and '_', and starts with a letter");
    if (in_list(taken_names, item->name))
        return refuse(error,
                      "pmud or Prometheus has a label of this name; choose another, such as %s_id",
                      item->name);
    if (why)
        return refuse(error, "%s", why);
    if (strstr(item->text, "\\d") || strstr(item->text, "(?"))
        return refuse(
            error, "POSIX expressions have neither \\d nor (?...); write [0-9] and plain groups");

    int r = regcomp(ret, item->text, REG_EXTENDED);
    if (r != 0) {
        (void)regerror(r, ret, message, sizeof(message));
        return r == REG_ESPACE ? -ENOMEM : refuse(error, "%s", message);
    }
    if (ret->re_nsub > 0)
        return 0;
    regfree(ret);
    return refuse(error, "put the part that is the label's value in parentheses");
}

static int compile_labels(SectionConfig *section, Error *error) {
    if (section->labels.n == 0)
        return 0;
    if (section->labels.n > LABEL_KEYS_MAX)
        return refuse_at(error, section->labels.items[LABEL_KEYS_MAX].origin,
                         "more than %d label keys", LABEL_KEYS_MAX);
    section->label_patterns = calloc(section->labels.n, sizeof(regex_t));
    if (!section->label_patterns)
        return -ENOMEM;

    FOREACH(item, section->labels.items, section->labels.n) {
        int r = compile_label(item, &section->label_patterns[section->n_label_patterns], error);

        if (r < 0)
            return r == -EINVAL
                       ? refuse_at(error, item->origin, "label.%s: %s", item->name, error->text)
                       : r;
        section->n_label_patterns++;
    }
    return 0;
}

int section_finish_targets(SectionConfig *section, Error *error) {
    const List *stray = section->exclude.n > 0 ? &section->exclude : &section->labels;

    if (section->cgroups.n > 0 && section->processes.n > 0)
        return refuse_at(error, section_key_origin(section, "processes"),
                         "[%s] has both cgroups and processes, which would count some things "
                         "twice; use two sections",
                         section->name);
    if (section->per == PER_THREAD && section->processes.n == 0)
        return refuse_at(error, section_key_origin(section, "per"),
                         "per = thread needs 'processes'");
    if (stray->n > 0 && !section_has_targets(section) && section->enabled != ENABLED_NO)
        return refuse_at(error, stray->items->origin, "this key needs 'cgroups' or 'processes'");
    return compile_labels(section, error);
}

/* A list is split at each comma, so {a,b} arrives in two pieces. */
static const char *glob_advice(const char *glob) {
    if (glob[0] == '!')
        return "a '!' leaves nothing out; put the glob in 'exclude'";
    if (strchr(glob, '{') && (!strchr(glob, '}') || strchr(glob, ',')))
        return "{a,b} is not expanded; write a whole glob for each, with commas between them";
    return NULL;
}

int section_glob_warnings(const SectionConfig *section, Strings *warnings) {
    const List *lists[] = {&section->cgroups, &section->processes, &section->exclude};

    FOREACH(list, lists, ELEMENTSOF(lists))
        FOREACH(item, (*list)->items, (*list)->n) {
            if (!glob_advice(item->text))
                continue;

            AUTO_FREE char *text =
                format_text("In '%.200s', %s", item->text, glob_advice(item->text));
            if (!text || strings_add(warnings, text) < 0)
                return -ENOMEM;
        }
    return 0;
}
