/* SPDX-License-Identifier: MIT */
#include "targets/cgroups.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "config/spelling.h"
#include "targets/selection.h"

/* How near a glob has come to a match. */
typedef struct Approach {
    bool has_matched;
    char *nearest; /* the deepest cgroup below which it could match */
} Approach;

typedef struct Walk {
    TargetScan *scan;
    Approach *approaches; /* one for each glob; NULL to take only the digest */
    uint64_t digest;
    char path[PATH_MAX];
    size_t root_length;
} Walk;

static int add_cgroup(Walk *walk, const char *name, uint64_t inode) {
    AUTO_FREE Label *labels = target_labels(walk->scan->section, name, 0);
    Workload cgroup = {
        .kind = WORKLOAD_CGROUP, .identity = inode, .path = walk->path, .name = name};

    return labels ? target_scan_add(walk->scan, &cgroup, labels) : -ENOMEM;
}

static int visit(Walk *walk, uint64_t inode);

static int descend(Walk *walk, const char *child, uint64_t inode) {
    size_t length = strlen(walk->path);

    if (length + strlen(child) + 2 > sizeof(walk->path))
        return 0;
    (void)stpcpy(stpcpy(walk->path + length, "/"), child);
    int r = visit(walk, inode);
    walk->path[length] = '\0';
    return r;
}

static int on_entry(const struct dirent *entry, void *walk) {
    return entry->d_type == DT_DIR ? descend(walk, entry->d_name, entry->d_ino) : 0;
}

static int visit_child(Walk *walk, const char *child) {
    AUTO_FREE char *path = format_text("%s/%s", walk->path, child);
    struct stat st;

    if (!path)
        return -ENOMEM;
    if (lstat(path, &st) < 0)
        return errno == ENAMETOOLONG ? 0 : unless_gone(-errno);
    return S_ISDIR(st.st_mode) ? descend(walk, child, st.st_ino) : 0;
}

/* Looking a child up by its name costs the same however many siblings it has. */
static int visit_children(Walk *walk, Strings *children) {
    int r = 0;

    strings_sort(children);
    FOREACH(child, children->items, children->n)
        if (r >= 0 && (child == children->items || !streq(child[-1], *child)))
            r = visit_child(walk, *child);
    return r;
}

/* The part of the glob that is one level below the cgroup. */
static void next_component(const char *glob, const char *name, char *text, size_t size) {
    glob += strspn(glob, "/");
    for (const char *p = name; *p && !streq(name, "/"); p++)
        if (*p == '/' && strchr(glob, '/'))
            glob = strchr(glob, '/') + 1;
    (void)snprintf(text, size, "%.*s", (int)strcspn(glob, "/"), glob);
}

/* Adds the one child of the cgroup through which the glob can match. False if there may be more. */
static bool add_only_child(const char *glob, const char *name, Strings *children) {
    char child[NAME_MAX + 1];

    /* With these, a slash of the glob need not stand for one level. */
    if (strstr(glob, "**") || strchr(glob, '['))
        return false;
    next_component(glob, name, child, sizeof(child));
    return !is_glob(child) && !in_list((const char *const[]){"", ".", "..", NULL}, child) &&
           strings_add(children, child) >= 0;
}

static void note_approach(Approach *approach, PathMatch match, const char *name) {
    approach->has_matched |= match.itself;
    if (match.below && !approach->has_matched && strlen(name) > strlen(or_empty(approach->nearest)))
        (void)set_text(&approach->nearest, name);
}

static int visit(Walk *walk, uint64_t inode) {
    const SectionConfig *section = walk->scan->section;
    const char *name = walk->path[walk->root_length] ? walk->path + walk->root_length : "/";
    AUTO_STRINGS Strings children = {0};
    bool must_list = false;
    PathMatch any = {0};

    for (size_t i = 0; i < section->cgroups.n; i++) {
        PathMatch match = cgroup_glob_match(section->cgroups.items[i].text, name);

        any = (PathMatch){any.itself || match.itself, any.below || match.below};
        if (match.below && !must_list)
            must_list = !add_only_child(section->cgroups.items[i].text, name, &children);
        if (walk->approaches)
            note_approach(&walk->approaches[i], match, name);
    }
    any.itself = any.itself && !section_excludes(section, name);
    if (any.itself)
        walk->digest = hash_bytes(walk->digest ^ inode, name, strlen(name) + 1);

    int r = any.itself && walk->approaches ? add_cgroup(walk, name, inode) : 0;
    if (r >= 0 && any.below) {
        cgroup_watches_add(&walk->scan->watches, walk->path);
        r = must_list ? visit_directory(walk->path, on_entry, walk)
                      : visit_children(walk, &children);
    }
    /* It was removed just now, or its owner has closed it to us. */
    return r == -ENOENT || r == -ENODEV || r == -EACCES ? 0 : r;
}

int find_cgroup_root(const char *sysfs, bool only_v2, CgroupRoot *ret) {
    static const char *const roots[][2] = {
        {"", "cgroup.controllers"}, {"/perf_event", "tasks"}, {"/unified", "cgroup.controllers"}};
    struct statfs file_system;
    struct stat st;

    FOREACH(root, roots, ELEMENTSOF(roots)) {
        (void)snprintf(ret->path, sizeof(ret->path), "%s/fs/cgroup%s", sysfs, (*root)[0]);
        ret->is_v2 = !streq((*root)[1], "tasks");
        if ((only_v2 && !ret->is_v2) || !path_exists("%s/%s", ret->path, (*root)[1]) ||
            stat(ret->path, &st) < 0 || statfs(ret->path, &file_system) < 0)
            continue;
        ret->inode = st.st_ino;
        ret->is_real =
            file_system.f_type == (ret->is_v2 ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC);
        return 0;
    }
    return -ENOENT;
}

static int explain_no_match(TargetScan *scan, const char *root, const char *glob,
                            const char *nearest) {
    AUTO_STRINGS Strings children = {0};
    char component[NAME_MAX + 1];
    Spelling spelling = {.word = component};

    /* After **, any cgroup could lead to a match. */
    if (strstr(glob, "**"))
        return target_scan_note_glob(scan, glob, "No cgroup matches '%.200s'", glob);
    next_component(glob, nearest, component, sizeof(component));
    (void)list_directory(&children, "%s%s", root, nearest);
    FOREACH(child, children.items, is_glob(component) ? 0 : children.n)
        if (path_exists("%s%s/%s/", root, nearest, *child))
            spelling_offer(&spelling, *child);
    return target_scan_note_glob(
        scan, glob, "No cgroup matches '%.200s'; the nearest that exists is '%.200s'%s", glob,
        nearest, spelling_hint(&spelling));
}

static int list_cgroups(Walk *walk, const CgroupRoot *root) {
    const List *globs = &walk->scan->section->cgroups;
    AUTO_FREE Approach *approaches = calloc(globs->n, sizeof(Approach));

    walk->approaches = approaches;
    walk->digest = 1;
    int r = approaches ? visit(walk, root->inode) : -ENOMEM;
    for (size_t i = 0; approaches && i < globs->n; i++) {
        if (r >= 0 && !approaches[i].has_matched)
            r = explain_no_match(walk->scan, root->path, globs->items[i].text,
                                 approaches[i].nearest ? approaches[i].nearest : "/");
        free(approaches[i].nearest);
    }
    return r;
}

int find_cgroups(TargetScan *scan) {
    const char *sysfs = scan->config->sysfs;
    Walk walk = {scan, .digest = 1};
    CgroupRoot root;

    if (find_cgroup_root(sysfs, scan->only_v2, &root) < 0) {
        scan->digest = 0;
        scan->failure = failure_new(
            REASON_NOT_FOUND, ENOENT, "mount cgroup2 there, or check the sysfs setting",
            scan->only_v2 ? "%s/fs/cgroup has no cgroup v2"
                          : "%s/fs/cgroup has neither cgroup v2 nor a perf_event hierarchy",
            sysfs);
        return 0;
    }
    walk.root_length = (size_t)(stpcpy(walk.path, root.path) - walk.path);
    if (root.is_real)
        cgroup_watches_begin(&scan->watches);

    scan->unchanged =
        scan->digest != 0 && visit(&walk, root.inode) >= 0 && walk.digest == scan->digest;
    if (scan->unchanged)
        return 0;

    int r = list_cgroups(&walk, &root);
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
