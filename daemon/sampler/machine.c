/* SPDX-License-Identifier: MIT */
#include "sampler/machine.h"

#include "base/file.h"
#include "base/worker.h"

#define CPU_DIRECTORY "devices/system/cpu"

static int read_cpus(const char *sysfs, const char *name, CpuSet *ret) {
    AUTO_FREE char *text = NULL;

    int r = read_text(&text, "%s/" CPU_DIRECTORY "/%s", sysfs, name);
    if (r < 0)
        return r;
    /* How some kernels print a nohz_full mask that was never set. */
    return cpuset_parse(streq(trim(text), "(null)") ? "" : text, ret);
}

int machine_online_cpus(const char *sysfs, CpuSet *ret) {
    return read_cpus(sysfs, "online", ret);
}

int machine_present_cpus(const char *sysfs, CpuSet *ret) {
    return read_cpus(sysfs, "present", ret);
}

int machine_quiet_cpus(const char *sysfs, CpuSet *ret) {
    CpuSet isolated = {0}, tickless = {0};

    int r = read_cpus(sysfs, "isolated", &isolated);
    if (r >= 0 || r == -ENOENT)
        r = read_cpus(sysfs, "nohz_full", &tickless);
    if (r < 0 && r != -ENOENT)
        return r;
    cpuset_unite(&isolated, &tickless);
    *ret = isolated;
    return 0;
}

static int node_of(const char *sysfs, int cpu) {
    AUTO_STRINGS Strings names = {0};
    uint64_t node;

    int r = list_directory(&names, "%s/" CPU_DIRECTORY "/cpu%d", sysfs, cpu);
    if (r < 0)
        return r;
    FOREACH(name, names.items, names.n)
        if (startswith(*name, "node") && parse_u64(*name + strlen("node"), &node) == 0 &&
            node <= INT_MAX)
            return (int)node;
    return 0; /* a kernel without NUMA */
}

int machine_unit_of(const char *sysfs, int cpu, Level level) {
    static const char *const files[] = {
        [LEVEL_DRAWER] = "topology/drawer_id",
        [LEVEL_BOOK] = "topology/book_id",
        [LEVEL_SOCKET] = "topology/physical_package_id",
        [LEVEL_DIE] = "topology/die_id",
        [LEVEL_L3] = "cache/index3/id",
        [LEVEL_CLUSTER] = "topology/cluster_id",
        [LEVEL_CORE] = "topology/core_id",
    };
    long long id;

    if (level == LEVEL_NODE)
        return node_of(sysfs, cpu);

    int r = read_integer(&id, "%s/" CPU_DIRECTORY "/cpu%d/%s", sysfs, cpu, files[level]);
    if (r < 0)
        return r;
    /* -1 is how firmware says that there is only one. */
    return id > INT_MAX ? -ERANGE : (int)MAX(id, 0);
}

int machine_first_sibling(const char *sysfs, int cpu, Level level) {
    char name[64];
    CpuSet siblings;

    (void)snprintf(name, sizeof(name), "cpu%d/topology/%s_siblings_list", cpu,
                   level == LEVEL_CORE ? "thread" : "core");
    int r = read_cpus(sysfs, name, &siblings);
    return r < 0 ? r : cpuset_is_empty(&siblings) ? -ENODATA : cpuset_next(&siblings, 0);
}

DEFINE_CLEANUP(FILE, fclose)

/* Line by line, since the kernel takes long to make the whole file on a large machine. */
int machine_cpuinfo(const char *procfs, const char *key, char **ret) {
    AUTO_FREE char *path = format_text("%s/cpuinfo", procfs), *line = NULL;
    CLEANUP(fclosep) FILE *file = path ? fopen(path, "re") : NULL;

    if (!file)
        return -errno;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        char *value = line;

        if (streq(trim(strsep(&value, ":")), key) && value)
            return (*ret = strdup(trim(value))) ? 0 : -ENOMEM;
    }
    return -ENODATA;
}

long long machine_cpuinfo_number(const char *procfs, const char *key) {
    AUTO_FREE char *text = NULL;
    uint64_t number;

    if (machine_cpuinfo(procfs, key, &text) < 0 || !text || parse_u64(text, &number) < 0)
        return -1;
    return number > LLONG_MAX ? -1 : (long long)number;
}

static uint64_t hash_machine(int online, int pmus) {
    _Alignas(struct dirent64) char chunk[4096];
    ssize_t n = pread(online, chunk, sizeof(chunk), 0);
    uint64_t hash = hash_bytes(1, chunk, (size_t)MAX(n, 0));

    (void)lseek(pmus, 0, SEEK_SET);
    /* The inode tells a PMU from its successor of the same name. */
    while ((n = getdents64(pmus, chunk, sizeof(chunk))) > 0)
        for (ssize_t offset = 0; offset < n;) {
            const struct dirent64 *entry = (const void *)(chunk + offset);

            hash = hash_text(hash_bytes(hash, &entry->d_ino, sizeof(entry->d_ino)), entry->d_name);
            offset += entry->d_reclen;
        }
    return hash;
}

uint64_t machine_fingerprint(const char *sysfs) {
    static int kept_online = -1, kept_pmus = -1; /* of the real sysfs, which never replaces them */
    bool may_keep = !in_job() && streq(sysfs, "/sys");

    if (may_keep && kept_pmus >= 0)
        return hash_machine(kept_online, kept_pmus);

    AUTO_CLOSE int online = open_path(O_RDONLY | O_NONBLOCK, "%s/" CPU_DIRECTORY "/online", sysfs);
    AUTO_CLOSE int pmus = open_path(O_RDONLY | O_DIRECTORY, "%s/" PMU_DIRECTORY, sysfs);
    if (!may_keep || online < 0 || pmus < 0)
        return hash_machine(online, pmus);
    return hash_machine(kept_online = TAKE_FD(online), kept_pmus = TAKE_FD(pmus));
}

void machine_name_device(const char *sysfs, char name[static NAME_MAX + 1]) {
    char link[PATH_MAX], target[PATH_MAX] = "";

    (void)snprintf(link, sizeof(link), "%s/dev/block/%s", sysfs, name);
    if (readlink(link, target, sizeof(target) - 1) > 0)
        (void)snprintf(name, NAME_MAX + 1, "%s", basename(target));
}
