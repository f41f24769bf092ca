/* SPDX-License-Identifier: MIT */
#include "bpf/tracer.h"

#include "bpf/library.h"

static const _Alignas(8) char object_file[] = {
#include "daemon/bpf/trace.bpf.inc"
};

typedef enum MapName {
    MAP_CPUS,
    MAP_ROWS,
    MAP_OWNERS,
    MAP_KEYS,
    MAP_FREE_OWNERS,
    MAP_FREE_KEYS,
    MAP_NEWS,
    MAP_SPANS,
    N_MAPS,
} MapName;

static const char *const map_names[N_MAPS] = {"pmud_cpus", "pmud_rows",        "pmud_owners",
                                              "pmud_keys", "pmud_free_owners", "pmud_free_keys",
                                              "pmud_news", "pmud_spans"};

typedef struct TracerHandles {
    int maps[N_MAPS];
    struct ring_buffer *news;
    RowHandler handler;
    void *userdata;
} TracerHandles;

typedef struct MapSize {
    enum bpf_map_type type;
    size_t key, value, entries;
} MapSize;

static size_t rows_size(const TracerShape *shape) {
    return (size_t)shape->n_stripes * shape->n_rows * tracer_row_size(shape);
}

/* A row is announced once before pmud hears of it, so this is never full. */
static size_t news_size(const TracerShape *shape) {
    size_t head = BPF_RINGBUF_HDR_SZ + offsetof(RowNews, key), size = (size_t)sysconf(_SC_PAGESIZE);

    while (size <= shape->n_owner_rows * (head + sizeof(OwnerKey)) +
                       (shape->n_rows - shape->n_owner_rows) * (head + tracer_key_size(shape)))
        size *= 2;
    return size;
}

static MapSize size_of(MapName name, const TracerShape *shape) {
    size_t n_owners = shape->owner_kind == OWNER_MACHINE ? 0 : shape->n_owner_rows;
    size_t n_keys = shape->n_rows - shape->n_owner_rows, word = sizeof(uint32_t);
    const MapSize sizes[N_MAPS] = {
        [MAP_CPUS] = {BPF_MAP_TYPE_ARRAY, word, sizeof(TraceCpu), shape->n_cpus},
        [MAP_ROWS] = {BPF_MAP_TYPE_ARRAY, word, tracer_row_size(shape),
                      (size_t)shape->n_stripes * shape->n_rows},
        [MAP_OWNERS] = {BPF_MAP_TYPE_HASH, sizeof(OwnerKey), word,
                        n_owners > 0 ? n_owners + TRACER_IGNORED_MAX : 0},
        [MAP_KEYS] = {BPF_MAP_TYPE_HASH, tracer_key_size(shape), word, n_keys},
        [MAP_FREE_OWNERS] = {BPF_MAP_TYPE_QUEUE, 0, word, n_owners},
        [MAP_FREE_KEYS] = {BPF_MAP_TYPE_QUEUE, 0, word, n_keys},
        [MAP_NEWS] = {BPF_MAP_TYPE_RINGBUF, 0, 0, news_size(shape)},
        [MAP_SPANS] = {BPF_MAP_TYPE_LRU_HASH, MAX(shape->match_words, 1) * sizeof(uint64_t),
                       shape->keeps_waiters ? sizeof(Waiter)
                                            : offsetof(Subject, key) + tracer_key_size(shape),
                       shape->n_spans},
    };

    return sizes[name];
}

static int create_map(MapName name, const TracerShape *shape) {
    MapSize size = size_of(name, shape);
    struct bpf_map_create_opts options = {
        .sz = sizeof(options), .map_flags = size.type == BPF_MAP_TYPE_ARRAY ? BPF_F_MMAPABLE : 0};

    return libbpf.bpf_map_create(size.type, map_names[name], (uint32_t)size.key,
                                 (uint32_t)size.value, (uint32_t)MAX(size.entries, 1), &options);
}

static int on_news(void *userdata, void *data, size_t size) {
    const TracerHandles *handles = userdata;
    RowNews news = {0};

    memcpy(&news, data, MIN(size, sizeof(news)));
    handles->handler(&news, handles->userdata);
    return 0;
}

void tracer_free(Tracer *tracer) {
    if (tracer->handles->news)
        libbpf.ring_buffer__free(tracer->handles->news);
    unmap_memory(tracer->cpus, tracer->shape.n_cpus * sizeof(TraceCpu));
    unmap_memory(tracer->rows, rows_size(&tracer->shape));
    FOREACH(map, tracer->handles->maps, N_MAPS)
        closep(map);
    free(tracer);
}

static int push_row(const Tracer *tracer, uint32_t row) {
    MapName queue = row < tracer->shape.n_owner_rows ? MAP_FREE_OWNERS : MAP_FREE_KEYS;

    return libbpf.bpf_map_update_elem(tracer->handles->maps[queue], NULL, &row, BPF_ANY);
}

int tracer_new(const TracerShape *shape, Tracer **ret) {
    CLEANUP(tracer_freep) Tracer *tracer = NULL;

    int r = libbpf_start();
    if (r < 0)
        return r;
    if (!(tracer = calloc(1, sizeof(Tracer) + sizeof(TracerHandles))))
        return -ENOMEM;
    TracerHandles *handles = (TracerHandles *)(tracer + 1);
    *tracer = (Tracer){*shape, .handles = handles};
    memset(handles->maps, 0xff, sizeof(handles->maps));

    for (MapName name = 0; name < N_MAPS; name++)
        if ((handles->maps[name] = create_map(name, shape)) < 0)
            return handles->maps[name];
    tracer->news_fd = handles->maps[MAP_NEWS];
    handles->news = libbpf.ring_buffer__new(tracer->news_fd, on_news, handles, NULL);
    r = handles->news
            ? map_memory(handles->maps[MAP_CPUS], shape->n_cpus * sizeof(TraceCpu), &tracer->cpus)
            : -errno;
    if (r >= 0)
        r = map_memory(handles->maps[MAP_ROWS], rows_size(shape), &tracer->rows);
    for (uint32_t row = shape->owner_kind == OWNER_MACHINE; r >= 0 && row < shape->n_rows; row++)
        r = push_row(tracer, row);
    if (r < 0)
        return r;
    *ret = TAKE_PTR(tracer);
    return 0;
}

static void close_object(struct bpf_object **object) {
    libbpf.bpf_object__close(*object);
}

static int use_map(struct bpf_object *object, const char *name, int fd) {
    return libbpf.bpf_map__reuse_fd(libbpf.bpf_object__find_map_by_name(object, name), fd);
}

int tracer_load_program(const Tracer *tracer, HookKind kind, const HookSpec *spec, int processes) {
    static const char *const names[] = {[HOOK_TRACEPOINT] = "pmud_tracepoint",
                                        [HOOK_PROBE] = "pmud_probe",
                                        [HOOK_RAW] = "pmud_raw",
                                        "pmud_runqueue"};
    bool is_runqueue = spec->action == ACTION_TASK_WAKES || spec->action == ACTION_TASK_SWITCH;
    const char *wanted = names[is_runqueue ? ELEMENTSOF(names) - 1 : kind];
    CLEANUP(close_object)
    struct bpf_object *object = libbpf.bpf_object__open_mem(object_file, sizeof(object_file), NULL);

    if (!object)
        return -errno;
    int r = libbpf.bpf_map__set_initial_value(
        libbpf.bpf_object__find_map_by_name(object, ".rodata"), spec, sizeof(*spec));
    for (MapName name = 0; r >= 0 && name < N_MAPS; name++)
        r = use_map(object, map_names[name], tracer->handles->maps[name]);
    if (r >= 0 && processes >= 0)
        r = use_map(object, "pmud_processes", processes);
    FOREACH(name, names, r < 0 ? 0 : ELEMENTSOF(names))
        (void)libbpf.bpf_program__set_autoload(
            libbpf.bpf_object__find_program_by_name(object, *name), *name == wanted);
    if (r >= 0)
        r = libbpf.bpf_object__load(object);
    if (r < 0)
        return r;

    r = fcntl(libbpf.bpf_program__fd(libbpf.bpf_object__find_program_by_name(object, wanted)),
              F_DUPFD_CLOEXEC, 0);
    return r < 0 ? -errno : r;
}

int tracer_attach_raw(int program, const char *tracepoint) {
    return libbpf.bpf_raw_tracepoint_open(tracepoint, program);
}

int tracer_run_on(int program, int cpu) {
    return run_program_on(program, cpu);
}

uint64_t tracer_skipped_runs(int program) {
    struct bpf_prog_info info = {0};
    uint32_t size = sizeof(info);

    return libbpf.bpf_obj_get_info_by_fd(program, &info, &size) < 0 ? 0 : info.recursion_misses;
}

/* After a key that has gone, the kernel begins again. */
uint64_t tracer_count_spans(const Tracer *tracer) {
    uint64_t match[FIELDS_MAX], n = 0;
    int r;

    while ((r = libbpf.bpf_map_get_next_key(tracer->handles->maps[MAP_SPANS], n > 0 ? match : NULL,
                                            match)) >= 0)
        if (++n > (uint64_t)2 * tracer->shape.n_spans)
            break;
    return r == -ENOENT ? n : UINT64_MAX;
}

void tracer_take_news(const Tracer *tracer, RowHandler handler, void *userdata) {
    tracer->handles->handler = handler;
    tracer->handles->userdata = userdata;
    (void)libbpf.ring_buffer__consume(tracer->handles->news);
}

void tracer_ignore_owner(const Tracer *tracer, const OwnerKey *owner) {
    (void)libbpf.bpf_map_update_elem(tracer->handles->maps[MAP_OWNERS], owner,
                                     &(uint32_t){ROW_IGNORED}, BPF_EXIST);
}

void tracer_forget_owner(const Tracer *tracer, const OwnerKey *owner) {
    (void)libbpf.bpf_map_delete_elem(tracer->handles->maps[MAP_OWNERS], owner);
}

void tracer_forget_key(const Tracer *tracer, const RowKey *key) {
    (void)libbpf.bpf_map_delete_elem(tracer->handles->maps[MAP_KEYS], key);
}

void tracer_free_row(const Tracer *tracer, uint32_t row) {
    (void)push_row(tracer, row);
}
