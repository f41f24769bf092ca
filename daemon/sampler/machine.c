/* SPDX-License-Identifier: MIT */
#include "sampler/machine.h"

#include <dirent.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"

#define CPU_DIRECTORY "devices/system/cpu"

static int read_cpus(const char *sysfs, const char *name, CpuSet *ret) {
    AUTO_FREE char *text = NULL;

    int r = read_text(AT_FDCWD, &text, "%s/" CPU_DIRECTORY "/%s", sysfs, name);
    if (r < 0)
        return r;
    /* How some kernels print a nohz_full mask that was never set. */
    return cpuset_parse(streq(trim(text), "(null)") ? "" : text, ret);
}

int machine_online_cpus(const char *sysfs, CpuSet *ret) {
    return read_cpus(sysfs, "online", ret);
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

    int r = list_directory(AT_FDCWD, &names, "%s/" CPU_DIRECTORY "/cpu%d", sysfs, cpu);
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
        [LEVEL_SOCKET] = "topology/physical_package_id",
        [LEVEL_DIE] = "topology/die_id",
        [LEVEL_L3] = "cache/index3/id",
        [LEVEL_CLUSTER] = "topology/cluster_id",
        [LEVEL_CORE] = "topology/core_id",
    };
    long long id;

    if (level == LEVEL_NODE)
        return node_of(sysfs, cpu);

    int r = read_integer(AT_FDCWD, &id, "%s/" CPU_DIRECTORY "/cpu%d/%s", sysfs, cpu, files[level]);
    if (r < 0)
        return r;
    /* -1 is how firmware says that there is only one. */
    return id > INT_MAX ? -ERANGE : (int)MAX(id, 0);
}

uint64_t machine_files_fingerprint(MachineFiles *files, const char *sysfs) {
    _Alignas(struct dirent64) char chunk[4096];
    uint64_t hash = 1;
    ssize_t n;

    if (!files->lasting) {
        struct statfs system;

        machine_files_done(files);
        files->online =
            open_path(AT_FDCWD, O_RDONLY | O_NONBLOCK, "%s/" CPU_DIRECTORY "/online", sysfs);
        files->pmus = open_path(AT_FDCWD, O_RDONLY | O_DIRECTORY, "%s/" PMU_DIRECTORY, sysfs);
        files->lasting = files->pmus >= 0 && fstatfs(files->online, &system) == 0 &&
                         system.f_type == SYSFS_MAGIC;
    }
    if ((n = pread(files->online, chunk, sizeof(chunk), 0)) > 0)
        hash = hash_bytes(hash, chunk, (size_t)n);

    (void)lseek(files->pmus, 0, SEEK_SET);
    /* The inode tells a PMU from its successor of the same name. */
    while ((n = getdents64(files->pmus, chunk, sizeof(chunk))) > 0)
        for (ssize_t offset = 0; offset < n;) {
            const struct dirent64 *entry = (const void *)(chunk + offset);

            hash = hash_bytes(hash, &entry->d_ino, sizeof(entry->d_ino));
            hash = hash_bytes(hash, entry->d_name, strlen(entry->d_name));
            offset += entry->d_reclen;
        }
    return hash;
}

void machine_files_done(MachineFiles *files) {
    closep(&files->online);
    closep(&files->pmus);
    files->lasting = false;
}

uint64_t machine_fingerprint(const char *sysfs) {
    CLEANUP(machine_files_done) MachineFiles files = MACHINE_FILES_INIT;

    return machine_files_fingerprint(&files, sysfs);
}
