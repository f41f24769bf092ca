/* SPDX-License-Identifier: MIT */
#include "targets/cgroups.h"

#include "base/file.h"
#include "targets/glob.h"

#define HEX_DIGITS "0123456789abcdef"
#define CONTAINER_ID_LENGTH 64

/* pod<UID>, or kubepods-<CLASS>-pod<UID>.slice with _ for -. A static pod's UID has no dashes. */
static bool find_pod(const char *component, char uid[static 37]) {
    const char *dash = endswith(component, ".slice") ? strrchr(component, '-') : NULL;
    const char *start = startswith(dash ? dash + 1 : component, "pod");
    size_t length = start ? strspn(start, HEX_DIGITS "-_") : 0;

    if ((length != 32 && length != 36) || !streq(start + length, dash ? ".slice" : ""))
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
        if (!find_pod(component, pod))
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

typedef struct Walk {
    TargetScan *scan; /* NULL to take only the digest */
    uint64_t digest;
    const Strings *patterns;
    char path[PATH_MAX];
    size_t root_length;
} Walk;

static int add_cgroup(Walk *walk, uint64_t inode) {
    const char *name = walk->path[walk->root_length] ? walk->path + walk->root_length : "/";
    AUTO_FREE Label *labels = cgroup_labels(name);
    Workload cgroup = {
        .kind = WORKLOAD_CGROUP, .identity = inode, .path = walk->path, .name = name};

    return labels ? target_scan_add(walk->scan, &cgroup, labels) : -ENOMEM;
}

static int visit(Walk *walk, uint64_t inode);

static int on_entry(const struct dirent *entry, void *userdata) {
    Walk *walk = userdata;
    size_t length = strlen(walk->path);

    if (entry->d_type != DT_DIR || length + strlen(entry->d_name) + 2 > sizeof(walk->path))
        return 0;
    (void)stpcpy(stpcpy(walk->path + length, "/"), entry->d_name);
    int r = visit(walk, entry->d_ino);
    walk->path[length] = '\0';
    return r;
}

static int visit(Walk *walk, uint64_t inode) {
    const char *relative = walk->path + walk->root_length;
    PathMatch any = {0};

    FOREACH(pattern, walk->patterns->items, walk->patterns->n) {
        PathMatch match = path_glob_match(*pattern, relative + (relative[0] == '/'));
        any = (PathMatch){any.itself || match.itself, any.below || match.below};
    }
    if (any.itself)
        walk->digest = hash_bytes(walk->digest ^ inode, relative, strlen(relative) + 1);
    int r = any.itself && walk->scan ? add_cgroup(walk, inode) : 0;
    if (r >= 0 && any.below)
        r = visit_directory(walk->path, on_entry, walk);
    /* It was removed just now, or its owner has closed it to us. */
    return r == -ENOENT || r == -ENODEV || r == -EACCES ? 0 : r;
}

/* Where perf_event is mounted as a v1 controller, the kernel takes no other hierarchy. */
static bool find_root(const char *sysfs, Walk *walk, struct stat *st) {
    static const char *const roots[][2] = {
        {"", "cgroup.controllers"}, {"/perf_event", "tasks"}, {"/unified", "cgroup.controllers"}};

    FOREACH(root, roots, ELEMENTSOF(roots)) {
        (void)snprintf(walk->path, sizeof(walk->path), "%s/fs/cgroup%s", sysfs, (*root)[0]);
        walk->root_length = strlen(walk->path);
        if (path_exists("%s/%s", walk->path, (*root)[1]) && stat(walk->path, st) == 0)
            return true;
    }
    return false;
}

int find_cgroups(TargetScan *scan) {
    const char *sysfs = scan->config->sysfs;
    AUTO_STRINGS Strings patterns = {0};
    Walk walk = {.digest = 1, .patterns = &patterns};
    struct stat st;

    FOREACH(item, scan->section->cgroups.items, scan->section->cgroups.n) {
        if (strings_add(&patterns, item->text + strspn(item->text, "/")) < 0)
            return -ENOMEM;
        for (char *added = patterns.items[patterns.n - 1]; endswith(added, "/");)
            added[strlen(added) - 1] = '\0';
    }
    if (!find_root(sysfs, &walk, &st)) {
        scan->digest = 0;
        scan->failure =
            failure_new(REASON_NOT_FOUND, ENOENT, "mount cgroup2 there, or check the sysfs setting",
                        "%s/fs/cgroup has neither cgroup v2 nor a perf_event hierarchy", sysfs);
        return 0;
    }
    scan->unchanged =
        scan->digest != 0 && visit(&walk, st.st_ino) >= 0 && walk.digest == scan->digest;
    if (scan->unchanged)
        return 0;

    walk.scan = scan;
    walk.digest = 1;
    int r = visit(&walk, st.st_ino);
    scan->digest = r < 0 ? 0 : walk.digest;
    if (r < 0 && r != -ENOMEM)
        scan->failure = failure_from_errno(r, "listing the cgroups in %s", walk.path);
    return r == -ENOMEM ? r : 0;
}

bool cgroup_ascend(char *name) {
    char *slash = strrchr(name, '/');

    if (!slash || !slash[1])
        return false;
    slash[slash == name] = '\0';
    return true;
}
