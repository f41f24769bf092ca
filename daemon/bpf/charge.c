/* SPDX-License-Identifier: MIT */
#include "bpf/charge.h"

#include <pthread.h>
#include <sched.h>

#include "bpf/explain.h"
#include "bpf/library.h"

#define NEWS_SIZE (1U << 18)
#define THREADED_PROCESSES_MAX 8192

static const _Alignas(8) char object_file[] = {
#include "daemon/bpf/charge.bpf.inc"
};

static const struct {
    const char *program, *tracepoint;
    ChargeTask task; /* that needs it; charging needs them all */
} hooks[] = {{"pmud_new_task", "task_newtask", TASK_NAME_PROCESSES},
             {"pmud_mkdir", "cgroup_mkdir", TASK_NAME_CGROUPS},
             {"pmud_rename", "task_rename", TASK_CHARGE},
             {"pmud_switch", "sched_switch", TASK_CHARGE},
             {"pmud_flush", NULL, TASK_CHARGE}};

/* The object owns the descriptors of its maps and programs. */
typedef struct ChargeHandles {
    struct bpf_object *object;
    int counters, blocks, owners, free_slots, flush;
    int links[ELEMENTSOF(hooks)];
    struct ring_buffer *news;
    NewsHandler handler;
    void *userdata;
} ChargeHandles;

static size_t block_size(ChargeSizes sizes) {
    return (size_t)sizes.n_cpus * sizes.n_slots * sizeof(ChargeRow);
}

void charge_unload(ChargePrograms *programs) {
    ChargeHandles *handles = programs->handles;

    FOREACH(link, handles->links, ELEMENTSOF(hooks))
        closep(link);
    libbpf.ring_buffer__free(handles->news);
    unmap_memory(programs->control, sizeof(ChargeControl));
    unmap_memory(programs->cpus, programs->sizes.n_cpus * sizeof(ChargeCpu));
    FOREACH(block, programs->blocks, CHARGE_BLOCKS)
        unmap_memory(*block, block_size(programs->sizes));
    libbpf.bpf_object__close(handles->object);
    free(programs);
}
DEFINE_CLEANUP(ChargePrograms, charge_unload)

static int create_block(ChargeSizes sizes) {
    struct bpf_map_create_opts options = {.sz = sizeof(options), .map_flags = BPF_F_MMAPABLE};

    return libbpf.bpf_map_create(BPF_MAP_TYPE_ARRAY, "pmud_rows", sizeof(uint32_t),
                                 sizeof(ChargeRow), sizes.n_cpus * sizes.n_slots, &options);
}

static int install_block(const ChargePrograms *programs, uint32_t number, int fd, ChargeRow **ret) {
    int r = libbpf.bpf_map_update_elem(programs->handles->blocks, &number, &fd, BPF_ANY);

    return r < 0 ? r : map_memory(fd, block_size(programs->sizes), ret);
}

int charge_add_block(const ChargePrograms *programs, size_t number, ChargeRow **ret) {
    AUTO_CLOSE int fd = create_block(programs->sizes);

    return fd < 0 ? fd : install_block(programs, (uint32_t)number, fd, ret);
}

static struct bpf_map *find_map(const ChargeHandles *handles, const char *name) {
    return libbpf.bpf_object__find_map_by_name(handles->object, name);
}

static int map_fd(const ChargeHandles *handles, const char *name) {
    return libbpf.bpf_map__fd(find_map(handles, name));
}

static int program_fd(const ChargeHandles *handles, const char *name) {
    return libbpf.bpf_program__fd(libbpf.bpf_object__find_program_by_name(handles->object, name));
}

static bool needs_hook(ChargeSizes sizes, size_t hook) {
    return sizes.task == TASK_CHARGE || sizes.task == hooks[hook].task;
}

static int load_object(ChargeHandles *handles, ChargeSizes sizes, int block) {
    const struct {
        const char *map;
        uint32_t entries;
    } entries[] = {
        {"pmud_cpus", sizes.n_cpus},
        {"pmud_counters", sizes.n_cpus * CHARGE_COLUMNS},
        {"pmud_owners", sizes.n_owners},
        {"pmud_free", sizes.n_slots},
        {"pmud_news", sizes.task == TASK_CHARGE ? NEWS_SIZE : (uint32_t)sysconf(_SC_PAGESIZE)},
        {"pmud_processes", sizes.task == TASK_NAME_CGROUPS ? 1 : THREADED_PROCESSES_MAX}};

    handles->object = libbpf.bpf_object__open_mem(object_file, sizeof(object_file), NULL);
    if (!handles->object)
        return -errno;
    int r = libbpf.bpf_map__set_inner_map_fd(find_map(handles, "pmud_blocks"), block);
    FOREACH(entry, entries, ELEMENTSOF(entries))
        if (r >= 0)
            r = libbpf.bpf_map__set_max_entries(find_map(handles, entry->map), entry->entries);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(hooks); i++)
        r = libbpf.bpf_program__set_autoload(
            libbpf.bpf_object__find_program_by_name(handles->object, hooks[i].program),
            needs_hook(sizes, i));
    return r < 0 ? r : libbpf.bpf_object__load(handles->object);
}

static int on_news(void *userdata, void *data, size_t size) {
    const ChargeHandles *handles = userdata;

    handles->handler(data, handles->userdata);
    return 0;
}

static int open_maps(ChargePrograms *programs) {
    ChargeHandles *handles = programs->handles;

    handles->counters = map_fd(handles, "pmud_counters");
    handles->blocks = map_fd(handles, "pmud_blocks");
    handles->owners = map_fd(handles, "pmud_owners");
    handles->free_slots = map_fd(handles, "pmud_free");
    programs->processes_fd = map_fd(handles, "pmud_processes");
    handles->flush = program_fd(handles, "pmud_flush");
    programs->news_fd = map_fd(handles, "pmud_news");
    handles->news = libbpf.ring_buffer__new(programs->news_fd, on_news, handles, NULL);

    int r = handles->news ? map_memory(map_fd(handles, "pmud_control"), sizeof(ChargeControl),
                                       &programs->control)
                          : -errno;
    if (r >= 0)
        r = map_memory(map_fd(handles, "pmud_cpus"), programs->sizes.n_cpus * sizeof(ChargeCpu),
                       &programs->cpus);
    if (r < 0)
        return r;
    programs->control->n_cpus = programs->sizes.n_cpus;
    programs->control->time_word = NO_WORD;
    memset(programs->control->columns, 0xff, sizeof(programs->control->columns));
    for (uint32_t slot = 0; slot < programs->sizes.n_slots; slot++)
        charge_free_slot(programs, slot);
    return 0;
}

static int attach(ChargeHandles *handles, ChargeSizes sizes) {
    for (size_t i = 0; i < ELEMENTSOF(hooks); i++) {
        if (!hooks[i].tracepoint || !needs_hook(sizes, i))
            continue;

        int fd = libbpf.bpf_raw_tracepoint_open(hooks[i].tracepoint,
                                                program_fd(handles, hooks[i].program));

        if (fd < 0)
            return fd;
        handles->links[i] = fd;
    }
    return 0;
}

int charge_load(ChargeSizes sizes, ChargePrograms **ret) {
    int r = libbpf_start();
    if (r < 0)
        return r;

    CLEANUP(charge_unloadp)
    ChargePrograms *programs = calloc(1, sizeof(ChargePrograms) + sizeof(ChargeHandles));
    if (!programs)
        return -ENOMEM;
    programs->sizes = sizes;
    programs->handles = (ChargeHandles *)(programs + 1);
    memset(programs->handles->links, 0xff, sizeof(programs->handles->links));

    AUTO_CLOSE int block = create_block(sizes);
    r = block < 0 ? block : load_object(programs->handles, sizes, block);
    if (r >= 0)
        r = open_maps(programs);
    if (r >= 0)
        r = install_block(programs, 0, block, &programs->blocks[0]);
    if (r >= 0)
        r = attach(programs->handles, sizes);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(programs);
    return 0;
}

static bool is_compiled(const ChargePrograms *programs) {
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    return libbpf.bpf_obj_get_info_by_fd(programs->handles->flush, &info, &size) < 0 ||
           info.jited_prog_len > 0;
}

/* Programs that have loaded once will load again, so only a failure is tried anew. */
Failure *charge_check(bool needs_jit) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loads, has_jit;
    CLEANUP(charge_unloadp) ChargePrograms *programs = NULL;

    pthread_mutex_lock(&lock);
    int r = libbpf_start();
    if (r >= 0 && !(needs_jit ? has_jit : loads))
        r = charge_load((ChargeSizes){1, 1, 1}, &programs);
    if (programs) {
        r = run_program_on(programs->handles->flush, sched_getcpu());
        loads = r >= 0;
        has_jit = loads && is_compiled(programs);
    }
    bool is_slow = needs_jit && !has_jit;
    pthread_mutex_unlock(&lock);

    if (r >= 0 && is_slow)
        return failure_new(REASON_UNSUPPORTED, 0,
                           "set the sysctl net.core.bpf_jit_enable to 1, or attribution = bpf",
                           "BPF would run without a JIT, and slow each switch more");
    return r < 0 ? explain_bpf_failure(r) : NULL;
}

int charge_set_counter(const ChargePrograms *programs, int cpu, unsigned column, int fd) {
    uint32_t index = (uint32_t)cpu * CHARGE_COLUMNS + column;

    return fd < 0 ? libbpf.bpf_map_delete_elem(programs->handles->counters, &index)
                  : libbpf.bpf_map_update_elem(programs->handles->counters, &index, &fd, BPF_ANY);
}

/* It fails on a CPU that is offline, where nothing is left to charge. */
void charge_flush(const ChargePrograms *programs, int cpu) {
    (void)run_program_on(programs->handles->flush, cpu);
}

void charge_take_news(const ChargePrograms *programs, NewsHandler handler, void *userdata) {
    programs->handles->handler = handler;
    programs->handles->userdata = userdata;
    (void)libbpf.ring_buffer__consume(programs->handles->news);
}

/* These maps have their memory from the start, so nothing below can fail. */
void charge_set_slot(const ChargePrograms *programs, const OwnerKey *key, uint32_t slot) {
    (void)libbpf.bpf_map_update_elem(programs->handles->owners, key, &slot, BPF_EXIST);
}

void charge_forget(const ChargePrograms *programs, const OwnerKey *key) {
    (void)libbpf.bpf_map_delete_elem(programs->handles->owners, key);
}

uint32_t charge_take_slot(const ChargePrograms *programs) {
    uint32_t slot;

    return libbpf.bpf_map_lookup_and_delete_elem(programs->handles->free_slots, NULL, &slot) < 0
               ? NO_SLOT
               : slot;
}

void charge_free_slot(const ChargePrograms *programs, uint32_t slot) {
    (void)libbpf.bpf_map_update_elem(programs->handles->free_slots, NULL, &slot, BPF_ANY);
}

void charge_name_process(const ChargePrograms *programs, pid_t pid, const char *name) {
    OwnerKey key = {0};

    (void)snprintf(key.name, sizeof(key.name), "%s", name);
    (void)libbpf.bpf_map_update_elem(programs->processes_fd, &pid, &key, BPF_ANY);
}
