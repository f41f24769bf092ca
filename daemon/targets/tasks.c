/* SPDX-License-Identifier: MIT */
#include "targets/tasks.h"

#include "base/file.h"
#include "targets/selection.h"

static int add_id(const struct dirent *entry, void *userdata) {
    TaskIds *ids = userdata;
    uint64_t id;

    if (parse_u64(entry->d_name, &id) < 0)
        return 0;
    pid_t *slot = APPEND(ids->items, ids->n);
    if (slot)
        *slot = (pid_t)id;
    return slot ? 0 : -ENOMEM;
}

static int compare_ids(const void *a, const void *b) {
    return *(const pid_t *)a - *(const pid_t *)b;
}

int task_ids_read(TaskIds *ids, const char *directory, const char *subdirectory) {
    char path[PATH_MAX];

    task_ids_done(ids);
    (void)snprintf(path, sizeof(path), "%s/%s", directory, subdirectory);
    int r = visit_directory(path, add_id, ids);
    if (r < 0 || ids->n == 0)
        return r;

    /* A listing that races with an exit may hold an entry twice. */
    qsort(ids->items, ids->n, sizeof(pid_t), compare_ids);
    size_t kept = 1;
    for (size_t i = 1; i < ids->n; i++)
        if (ids->items[i] != ids->items[kept - 1])
            ids->items[kept++] = ids->items[i];
    ids->n = kept;
    return 0;
}

bool task_ids_contain(const TaskIds *ids, pid_t id) {
    return ids->n > 0 && bsearch(&id, ids->items, ids->n, sizeof(pid_t), compare_ids);
}

void task_ids_done(TaskIds *ids) {
    free(TAKE_PTR(ids->items));
    ids->n = 0;
}

/* One read, and no allocation: this is done for every process on the machine, twice a second. */
static int read_line(const char *directory, const char *file, char *text, size_t size) {
    AUTO_CLOSE int fd = open_path(O_RDONLY, "%s/%s", directory, file);
    ssize_t n = fd < 0 ? 0 : read(fd, text, size - 1);

    if (n <= 0)
        return fd < 0 ? fd : n < 0 ? -errno : -ESRCH;
    text[n - 1] = '\0';
    return 0;
}

/* Fields are numbered as in proc(5). The name, which may hold anything, ends at the last ')'.
 * 1 if the first thread has ended and others go on. */
static int read_stat(const char *directory, const char *file, Workload *workload) {
    enum {
        STATE = 3,
        USER_TIME = 14,
        SYSTEM_TIME = 15,
        THREADS = 20,
        START_TIME = 22
    };
    uint64_t fields[START_TIME + 1] = {0};
    char text[2048];

    int r = read_line(directory, file, text, sizeof(text));
    const char *cursor = r < 0 ? NULL : strrchr(text, ')');
    if (!cursor || !cursor[1])
        return r < 0 ? r : -EBADMSG;
    bool zombie = cursor[2] == 'Z';
    for (int field = STATE; field <= START_TIME; field++) {
        if (!(cursor = strchr(cursor, ' ')))
            return -EBADMSG;
        fields[field] = strtoull(++cursor, NULL, 10);
    }
    workload->identity = fields[START_TIME];
    workload->n_threads = (size_t)fields[THREADS];
    workload->cpu_ticks = fields[USER_TIME] + fields[SYSTEM_TIME];
    return zombie && workload->n_threads <= 1 ? -ESRCH : zombie;
}

bool process_is_alive(const Workload *process) {
    Workload now;

    return read_stat(process->path, "stat", &now) >= 0 && now.identity == process->identity;
}

/* Returns 1 if that thread has ended. */
static int read_first_thread(const Workload *task, Workload *first) {
    char file[64];

    (void)snprintf(file, sizeof(file), "task/%d/stat", task->pid);
    return read_stat(task->path, file, first);
}

uint64_t task_cpu_ticks(const Workload *task) {
    Workload now = {0};

    if (task->kind == WORKLOAD_PROCESS)
        (void)read_stat(task->path, "stat", &now);
    else if (task->tid == task->pid)
        (void)read_first_thread(task, &now);
    return now.cpu_ticks;
}

static int add_task(TargetScan *scan, const Workload *task) {
    AUTO_FREE Label *labels =
        target_labels(scan->section, task->name, scan->section->per == PER_THREAD ? task->tid : 0);

    return labels ? target_scan_add(scan, task, labels) : -ENOMEM;
}

static int add_threads(TargetScan *scan, Workload thread) {
    CLEANUP(task_ids_done) TaskIds tids = {0};
    Workload first = {0};
    bool first_has_ended = read_first_thread(&thread, &first) == 1;

    thread.kind = WORKLOAD_THREAD;
    int r = task_ids_read(&tids, thread.path, "task");
    for (size_t i = 0; r >= 0 && i < tids.n; i++) {
        thread.tid = tids.items[i];
        thread.cpu_ticks = thread.tid == thread.pid ? first.cpu_ticks : 0;
        if (thread.tid != thread.pid || !first_has_ended)
            r = add_task(scan, &thread);
    }
    return r;
}

/* procfs shows more of a kernel thread's name than the kernel keeps in the task, and adds to a
 * worker's what it is working on. */
static void cut_to_own_name(char *command) {
    char *worker = startswith(command, "kworker/") ? command + strlen("kworker/") : NULL;

    if (worker && *worker != 'R')
        worker[strcspn(worker, "-+")] = '\0';
    command[strnlen(command, COMMAND_MAX)] = '\0';
}

bool selects_by_long_name(const char *procfs, const SectionConfig *section) {
    CLEANUP(task_ids_done) TaskIds pids = {0};
    char path[PATH_MAX], command[128];

    (void)task_ids_read(&pids, procfs, "");
    FOREACH(pid, pids.items, pids.n) {
        (void)snprintf(path, sizeof(path), "%s/%d", procfs, *pid);
        if (read_line(path, "comm", command, sizeof(command)) < 0 ||
            !section_selects(section, command))
            continue;
        FOREACH(glob, section->processes.items, section->processes.n)
            if (strlen(command) > COMMAND_MAX && streq(glob->text, command))
                return true;
        cut_to_own_name(command);
        if (!section_selects(section, command))
            return true;
    }
    return false;
}

static int consider(TargetScan *scan, pid_t pid) {
    char path[PATH_MAX], command[128];
    Workload process = {.kind = WORKLOAD_PROCESS, .pid = pid, .path = path, .name = command};

    (void)snprintf(path, sizeof(path), "%s/%d", scan->config->procfs, pid);
    int r = read_line(path, "comm", command, sizeof(command));
    if (r >= 0 && scan->for_bpf)
        cut_to_own_name(command);
    if (r < 0 || !section_selects(scan->section, command))
        return r;
    r = read_stat(path, "stat", &process);
    if (r >= 0 && (scan->kinds & KIND_BIT(WORKLOAD_PROCESS)))
        r = add_task(scan, &process);
    if (r >= 0 && (scan->kinds & KIND_BIT(WORKLOAD_THREAD)))
        r = add_threads(scan, process);
    return r;
}

/* The kernel reads a process's number in our own PID namespace, whatever procfs it came from. */
Failure *check_pid_namespace(const char *procfs) {
    char path[PATH_MAX], self[32] = "";

    (void)snprintf(path, sizeof(path), "%s/self", procfs);
    if (readlink(path, self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid())
        return NULL;
    return failure_new(
        REASON_NOT_FOUND, 0,
        "run pmud in the host's PID namespace (hostPID: true), or check the procfs setting",
        "%s is not the procfs of pmud's own PID namespace", procfs);
}

static int compare_tasks(const void *a, const void *b) {
    const Workload *x = *(Workload *const *)a, *y = *(Workload *const *)b;
    int order = labels_compare(x->labels, y->labels);

    return order != 0 ? order : strcmp(x->key.text, y->key.text);
}

static int note_unmatched(TargetScan *scan) {
    FOREACH(glob, scan->section->processes.items, scan->section->processes.n) {
        size_t i = 0;

        while (i < scan->n && !command_glob_match(glob->text, scan->items[i]->name))
            i++;
        if (i == scan->n &&
            target_scan_note_glob(
                scan, glob->text,
                "No process matches '%.200s' just now; names are as in /proc/PID/comm",
                glob->text) < 0)
            return -ENOMEM;
    }
    return 0;
}

int visit_threaded_processes(const char *procfs,
                             void (*visit)(pid_t pid, const char *name, void *userdata),
                             void *userdata) {
    CLEANUP(task_ids_done) TaskIds pids = {0};
    char path[PATH_MAX], command[128];
    Workload process;

    int r = task_ids_read(&pids, procfs, "");
    FOREACH(pid, pids.items, pids.n) {
        (void)snprintf(path, sizeof(path), "%s/%d", procfs, *pid);
        if (read_stat(path, "stat", &process) >= 0 && process.n_threads > 1 &&
            read_line(path, "comm", command, sizeof(command)) >= 0)
            visit(*pid, command, userdata);
    }
    return r;
}

int find_tasks(TargetScan *scan) {
    const char *procfs = scan->config->procfs;
    CLEANUP(task_ids_done) TaskIds pids = {0};

    scan->failure = check_pid_namespace(procfs);
    int r = scan->failure ? 0 : task_ids_read(&pids, procfs, "");
    for (size_t i = 0; r >= 0 && i < pids.n; i++) {
        r = consider(scan, pids.items[i]);
        if (r == -ENOENT || r == -ESRCH || r == -EACCES || r == -EPERM)
            r = 0; /* it has just ended, or procfs hides it */
    }
    SORT(scan->items, scan->n, compare_tasks);
    if (r >= 0 && !scan->failure)
        r = note_unmatched(scan);
    if (r < 0 && r != -ENOMEM)
        scan->failure = failure_from_errno(r, "listing the processes in %s", procfs);
    return r == -ENOMEM ? r : 0;
}
