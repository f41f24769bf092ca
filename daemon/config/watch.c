/* SPDX-License-Identifier: MIT */
#include "config/watch.h"

#include <sys/inotify.h>

#include "base/file.h"
#include "base/log.h"
#include "base/loop.h"
#include "config/load.h"

#define QUIET_TIME (500 * MSEC)
#define WRITER_TIMEOUT (10 * SECOND)
#define LINKS_MAX 40

#define NAME_CHANGES (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO)
#define CONTENT_CHANGES (IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)

/* A name in a watched directory. The empty name stands for a watched file itself. */
typedef struct WatchedName {
    int wd;
    char *name;
    bool being_written; /* modified, and not closed since */
} WatchedName;

struct FileWatch {
    char *path;
    int inotify;
    WatchedName *names;
    size_t n_names;
    int drop_ins_wd;   /* the watch descriptor of the drop-ins' directory */
    int error;         /* why the latest rebuild is incomplete, or 0; a missing file is no error */
    usec_t last_event; /* of the edit that is under way, or NEVER if there is none */
    bool warned;       /* that a file stays open, since the last event */
    sd_event_source *events, *timer;
    void (*changed)(void *userdata);
    void *userdata;
};

/* A NULL name matches any name with that watch descriptor. */
static WatchedName *find_entry(const FileWatch *watch, int wd, const char *name) {
    FOREACH(entry, watch->names, watch->n_names)
        if (entry->wd == wd && (!name || streq(entry->name, name)))
            return entry;
    return NULL;
}

static void free_names(WatchedName *names, size_t n) {
    FOREACH(entry, names, n)
        free(entry->name);
    free(names);
}

static int add_entry(FileWatch *watch, const char *path, const char *name, uint32_t mask) {
    int wd = inotify_add_watch(watch->inotify, path, mask | IN_MASK_ADD | IN_EXCL_UNLINK);
    if (wd < 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES)
        watch->error = -errno;
    if (wd < 0 || find_entry(watch, wd, name))
        return wd;

    AUTO_FREE char *copy = strdup(name);
    WatchedName *entry = copy ? APPEND(watch->names, watch->n_names) : NULL;
    if (entry)
        *entry = (WatchedName){wd, TAKE_PTR(copy)};
    else
        watch->error = -ENOMEM;
    return wd;
}

/* Resolves the path as the kernel does, and watches each name on the way. It also watches the file
 * itself, to see writes through another name, such as the source of a bind mount. */
static int watch_path(FileWatch *watch, const char *path, uint32_t mask) {
    char directory[PATH_MAX], rest[2 * PATH_MAX], target[PATH_MAX];
    int links = 0;

    (void)snprintf(directory, sizeof(directory), "%s", path[0] == '/' ? "/" : "./");
    (void)snprintf(rest, sizeof(rest), "%s", path);
    for (char *cursor = rest, *name; (name = strsep(&cursor, "/")) && links < LINKS_MAX;) {
        size_t length = strlen(directory);
        if (!name[0])
            continue;
        (void)add_entry(watch, directory, name, NAME_CHANGES | (cursor ? 0 : CONTENT_CHANGES));
        (void)snprintf(directory + length, sizeof(directory) - length, "%s", name);

        ssize_t n = readlink(directory, target, sizeof(target));
        if (n <= 0) {
            strncat(directory, "/", sizeof(directory) - strlen(directory) - 1);
            continue;
        }
        AUTO_FREE char *joined =
            format_text("%.*s%s%s", (int)n, target, cursor ? "/" : "", or_empty(cursor));
        (void)snprintf(rest, sizeof(rest), "%s", or_empty(joined));
        cursor = rest;
        /* The link's target is resolved from the root, or from the directory that has the link. */
        directory[length] = '\0';
        if (target[0] == '/')
            (void)snprintf(directory, sizeof(directory), "/");
        links++;
    }
    return add_entry(watch, path, "", mask);
}

static int rebuild(FileWatch *watch) {
    AUTO_FREE char *directory = format_text("%s.d", watch->path);
    AUTO_STRINGS Strings drop_ins = {0};

    WatchedName *old = TAKE_PTR(watch->names);
    size_t n_old = watch->n_names;
    watch->n_names = 0;
    watch->error = 0;

    (void)watch_path(watch, watch->path, CONTENT_CHANGES);
    watch->drop_ins_wd =
        directory ? watch_path(watch, directory, NAME_CHANGES | CONTENT_CHANGES) : -1;
    (void)config_list_drop_ins(watch->path, &drop_ins);
    FOREACH(drop_in, drop_ins.items, drop_ins.n)
        (void)watch_path(watch, *drop_in, CONTENT_CHANGES);

    FOREACH(entry, old, n_old) {
        WatchedName *successor = find_entry(watch, entry->wd, entry->name);
        if (successor)
            successor->being_written = entry->being_written;
        else if (!find_entry(watch, entry->wd, NULL))
            (void)inotify_rm_watch(watch->inotify, entry->wd);
    }
    free_names(old, n_old);
    return watch->error;
}

void watch_forget_writers(FileWatch *watch) {
    FOREACH(entry, watch->names, watch->n_names)
        entry->being_written = false;
}

/* A rebuild sees the effects of all events read so far, so one for each read() is enough. */
static void take_event(FileWatch *watch, const struct inotify_event *event, bool *rebuilt) {
    const char *name = event->len > 0 ? event->name : "";
    bool overflow = event->mask & IN_Q_OVERFLOW;

    if (!overflow && !find_entry(watch, event->wd, name) &&
        !(event->wd == watch->drop_ins_wd && config_is_drop_in(name)))
        return;
    if (overflow)
        watch_forget_writers(watch);
    if ((overflow || (event->mask & NAME_CHANGES)) && !*rebuilt) {
        *rebuilt = true;
        int r = rebuild(watch);
        if (r < 0)
            log_errno(r, "Some edits of %s may go unnoticed", watch->path);
    }
    WatchedName *entry = find_entry(watch, event->wd, name);
    if (entry && !(event->mask & (IN_ATTRIB | IN_ISDIR)))
        entry->being_written = event->mask & IN_MODIFY;
    watch->warned = false;
    watch->last_event = now_usec();
    timer_set(watch->timer, watch->last_event + QUIET_TIME);
}

static void take_events(FileWatch *watch) {
    _Alignas(struct inotify_event) char chunk[4096];

    for (ssize_t n; (n = read(watch->inotify, chunk, sizeof(chunk))) > 0;) {
        bool rebuilt = false;

        for (size_t offset = 0; offset < (size_t)n;) {
            const struct inotify_event *event = (const void *)(chunk + offset);
            take_event(watch, event, &rebuilt);
            offset += sizeof(*event) + event->len;
        }
    }
}

static int on_events(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    take_events(userdata);
    return 0;
}

bool watch_is_quiet(FileWatch *watch) {
    take_events(watch);
    return watch->last_event == NEVER;
}

/* Applies file_has_writer() to the file and its drop-ins. A writer outranks an error. */
static int find_writer(const FileWatch *watch) {
    AUTO_STRINGS Strings paths = {0};

    int result =
        strings_add(&paths, watch->path) < 0 ? -ENOMEM : config_list_drop_ins(watch->path, &paths);
    for (size_t i = 0; result <= 0 && i < paths.n; i++) {
        AUTO_CLOSE int fd = open_path(O_RDONLY | O_NONBLOCK, "%s", paths.items[i]);
        int r = fd < 0 ? 0 : file_has_writer(fd);
        result = r != 0 ? r : result;
    }
    return result;
}

/* Combines inotify and leases, since neither is enough alone. To inotify, a change of timestamps
 * looks like a write that is never closed, and a writer that came before the watch is invisible. A
 * writer that only the lease shows is waited for until the timeout. */
static bool is_being_written(const FileWatch *watch, bool timed_out) {
    bool unclosed = false;

    FOREACH(entry, watch->names, watch->n_names)
        unclosed |= entry->being_written;
    int writer = find_writer(watch);
    return writer != 0 && (unclosed || (writer > 0 && !timed_out));
}

static int on_quiet(sd_event_source *timer, uint64_t due, void *userdata) {
    FileWatch *watch = userdata;
    bool timed_out = due >= watch->last_event + WRITER_TIMEOUT;

    assert(watch->last_event != NEVER);
    if (is_being_written(watch, timed_out)) {
        if (timed_out && !watch->warned) {
            log_warning(
                "%s, or a drop-in, is still open for writing; it is reloaded once it is closed.",
                watch->path);
            watch->warned = true;
        }
        timer_set(timer, now_usec() + QUIET_TIME);
        return 0;
    }
    watch_forget_writers(watch);
    watch->last_event = NEVER;
    watch->changed(watch->userdata);
    return 0;
}

static void watch_free(FileWatch *watch) {
    sd_event_source_unref(watch->events);
    sd_event_source_unref(watch->timer);
    closep(&watch->inotify);
    free_names(watch->names, watch->n_names);
    free(watch->path);
    free(watch);
}
DEFINE_CLEANUP(FileWatch, watch_free)

static int watch_new(sd_event *loop, const char *path, void (*changed)(void *userdata),
                     void *userdata, FileWatch **ret) {
    CLEANUP(watch_freep) FileWatch *watch = malloc(sizeof(FileWatch));

    if (!watch)
        return -ENOMEM;
    *watch = (FileWatch){strdup(path), inotify_init1(IN_CLOEXEC | IN_NONBLOCK), .last_event = NEVER,
                         .changed = changed, .userdata = userdata};
    int r = watch->inotify < 0 ? -errno : timer_new(loop, on_quiet, watch, &watch->timer);
    if (r >= 0)
        r = sd_event_add_io(loop, &watch->events, watch->inotify, EPOLLIN, on_events, watch);
    if (r >= 0)
        r = watch->path ? rebuild(watch) : -ENOMEM;
    if (r < 0)
        return r;
    *ret = TAKE_PTR(watch);
    return 0;
}

int watch_set(FileWatch **watch, sd_event *loop, const char *path, void (*changed)(void *userdata),
              void *userdata) {
    if (*watch && (!path || !streq(path, (*watch)->path)))
        watch_free(TAKE_PTR(*watch));
    return path && !*watch ? watch_new(loop, path, changed, userdata, watch) : 0;
}
