/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/fs.h"

#include "base/file.h"

const char *const feature_names[N_FEATURES] = {"llc_occupancy", "mbm_total_bytes",
                                               "mbm_local_bytes"};

const Metric feature_metrics[N_FEATURES] = {
    {"llc_occupancy", METRIC_GAUGE, "Last-level cache in use: the event llc_occupancy.", "bytes",
     .transient = true},
    {"memory", METRIC_COUNTER,
     "Traffic between the cache and all memory: the event mbm_total_bytes.", "bytes",
     .transient = true},
    {"local_memory", METRIC_COUNTER,
     "Traffic between the cache and its local memory: the event mbm_local_bytes.", "bytes",
     .transient = true},
};

Feature feature_named(const char *name) {
    Feature feature = OCCUPANCY;

    while (feature < N_FEATURES && !streq(name, feature_names[feature]))
        feature++;
    return feature;
}

unsigned section_features(const SectionConfig *section) {
    unsigned features = section_uses_defaults(section) ? FEATURE_BIT(N_FEATURES) - 1 : 0;

    FOREACH(item, section->events.items, section->events.n)
        features |= FEATURE_BIT(feature_named(item->text));
    return features;
}

Failure *find_features(const char *sysfs, unsigned *ret) {
    AUTO_FREE char *text = NULL;
    int r = read_text(&text, RESCTRL_ROOT "/info/L3_MON/mon_features", sysfs);

    *ret = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
        *ret |= FEATURE_BIT(feature_named(line)) & (FEATURE_BIT(N_FEATURES) - 1);
    if (r != -ENOENT)
        return r < 0 ? failure_from_errno(r, RESCTRL_ROOT "/info/L3_MON/mon_features", sysfs)
                     : NULL;

    if (path_exists(RESCTRL_ROOT "/info", sysfs))
        return failure_new(REASON_UNSUPPORTED, 0,
                           "see the kernel's rdt= option, and the firmware's settings",
                           "resctrl is mounted, but this machine can only allocate, not monitor");
    if (path_exists(RESCTRL_ROOT, sysfs))
        return failure_new(REASON_NOT_FOUND, 0, "mount -t resctrl resctrl /sys/fs/resctrl",
                           "resctrl is supported, but not mounted");
    return failure_new(
        REASON_UNSUPPORTED, 0,
        "use a machine with Intel RDT, AMD PQoS or Arm MPAM; virtual machines have none",
        "this machine's kernel offers no resctrl");
}

void report_features(EventReports *reports, const SectionConfig *section, unsigned offered,
                     EventState state, Failure *failure) {
    bool defaults = section_uses_defaults(section);

    for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++) {
        const char *name = feature_names[feature];

        if (!(section_features(section) & FEATURE_BIT(feature)))
            continue;
        if (offered != 0 && !(offered & FEATURE_BIT(feature)))
            event_reports_add_failure(
                reports, name, defaults || section->optional,
                failure_new(REASON_UNSUPPORTED, 0, SEE_LIST, "this machine does not monitor it"));
        else if (failure)
            event_reports_add_failure(
                reports, name, section_may_lack(section, defaults && !section_has_targets(section)),
                failure_ref(failure));
        else
            event_reports_add(reports, name, state, NULL);
    }
}

void report_unassigned(EventReports *reports, unsigned features) {
    for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++)
        if (features & FEATURE_BIT(feature))
            event_reports_add(reports, feature_names[feature], EVENT_FAILED,
                              failure_new(REASON_BUSY, 0,
                                          "assign one in the group's mbm_L3_assignments, or write "
                                          "'default' to info/L3_MON/mbm_assign_mode",
                                          "some group has no bandwidth counter assigned"));
}

/* A read that succeeds may still say Unavailable, Error or Unassigned. */
static int read_cache(CacheReading *reading, const char *group_path, const char *directory,
                      unsigned features) {
    for (Feature feature = OCCUPANCY; feature < N_FEATURES; feature++) {
        AUTO_FREE char *text = NULL;

        int r = features & FEATURE_BIT(feature) ? read_text(&text, "%s/mon_data/%s/%s", group_path,
                                                            directory, feature_names[feature])
                                                : -ENOENT;
        if (r == -ENOENT || r == -ENODEV)
            continue;
        if (r == -ENOMEM || r == -EMFILE || r == -ENFILE || r == -EACCES)
            return r;
        reading->present |= FEATURE_BIT(feature);
        if (r >= 0 && parse_u64(text, &reading->values[feature]) >= 0)
            reading->valid |= FEATURE_BIT(feature);
        else if (r >= 0 && streq(text, "Unavailable"))
            reading->unavailable |= FEATURE_BIT(feature);
        else if (r >= 0 && streq(text, "Unassigned"))
            reading->unassigned |= FEATURE_BIT(feature);
    }
    return 0;
}

/* With sub-NUMA clusters, a cache's directory is already the sum of those within it. */
int cache_readings_take(CacheReadings *readings, const char *group_path, unsigned features) {
    AUTO_STRINGS Strings names = {0};
    int r = unless_gone(list_directory(&names, "%s/mon_data", group_path));

    for (size_t i = 0; r >= 0 && i < names.n; i++) {
        const char *digits = startswith(names.items[i], "mon_L3_");
        uint64_t cache;

        if (!digits || parse_u64(digits, &cache) < 0 || cache > UINT_MAX)
            continue;
        CacheReading *reading = APPEND(readings->items, readings->n);
        if (!reading)
            return -ENOMEM;
        reading->cache = (unsigned)cache;
        r = read_cache(reading, group_path, names.items[i], features);
    }
    return r;
}

const CacheReading *cache_readings_find(const CacheReadings *readings, unsigned cache) {
    FOREACH(reading, readings->items, readings->n)
        if (reading->cache == cache)
            return reading;
    return NULL;
}

void cache_readings_done(CacheReadings *readings) {
    free(readings->items);
    *readings = (CacheReadings){0};
}

uint64_t own_group_serial(const char *name) {
    const char *digits = startswith(name, OWN_PREFIX);
    uint64_t serial;

    return digits && digits[0] != '0' && parse_u64(digits, &serial) >= 0 ? serial : 0;
}

char *group_path(const char *sysfs, const char *control, uint64_t serial) {
    const char *name = streq(control, ROOT_GROUP) ? "." : control;

    if (serial == 0)
        return format_text(RESCTRL_ROOT "/%s", sysfs, name);
    return format_text(RESCTRL_ROOT "/%s/mon_groups/" OWN_PREFIX "%ju", sysfs, name,
                       (uintmax_t)serial);
}

/* Takes the path. Only what has counters is a group: a pseudo-locked region has none. */
static int add_group(ResctrlGroups *groups, char *new_path, const char *control, bool is_monitor) {
    AUTO_FREE char *path = new_path, *name = strdup(control);
    struct stat st;

    if (!path || !name)
        return -ENOMEM;
    if (stat(path, &st) < 0 || !path_exists("%s/mon_data", path))
        return 0;

    ResctrlGroup *group = APPEND(groups->items, groups->n);
    if (!group)
        return -ENOMEM;
    const char *monitor = is_monitor ? strrchr(path, '/') + 1 : NULL;
    *group = (ResctrlGroup){TAKE_PTR(path), TAKE_PTR(name), monitor, st.st_ino,
                            monitor ? own_group_serial(monitor) : 0};
    return 1;
}

static int add_control_group(ResctrlGroups *groups, const char *sysfs, const char *control) {
    AUTO_STRINGS Strings names = {0};

    int r = add_group(groups, group_path(sysfs, control, 0), control, false);
    if (r <= 0)
        return r;

    const char *path = groups->items[groups->n - 1].path;
    r = unless_gone(list_directory(&names, "%s/mon_groups", path));
    for (size_t i = 0; r >= 0 && i < names.n; i++)
        r = add_group(groups, format_text("%s/mon_groups/%s", path, names.items[i]), control, true);
    return r;
}

int resctrl_groups_list(ResctrlGroups *groups, const char *sysfs) {
    AUTO_STRINGS Strings names = {0};

    int r = list_directory(&names, RESCTRL_ROOT, sysfs);
    if (r >= 0)
        r = add_control_group(groups, sysfs, ROOT_GROUP);
    for (size_t i = 0; r >= 0 && i < names.n; i++)
        if (!in_list((const char *const[]){"info", "mon_groups", "mon_data", NULL}, names.items[i]))
            r = add_control_group(groups, sysfs, names.items[i]);
    return MIN(r, 0);
}

void resctrl_groups_done(ResctrlGroups *groups) {
    FOREACH(group, groups->items, groups->n) {
        free(group->path);
        free(group->control);
    }
    free(groups->items);
    *groups = (ResctrlGroups){0};
}
