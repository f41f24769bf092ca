/* SPDX-License-Identifier: MIT */
#include "base/file.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define KERNEL_FILE_MAX ((size_t)16 << 20)

DEFINE_CLEANUP(DIR, closedir)

int read_all(int fd, size_t limit, Buffer *out) {
    for (size_t start = out->length; out->length - start <= limit;) {
        if (!buffer_reserve(out, 4096))
            return -ENOMEM;

        ssize_t n = read(fd, out->data + out->length, out->capacity - out->length - 1);
        if (n == 0)
            return 0;
        if (n > 0)
            out->length += (size_t)n;
        else if (errno != EINTR)
            return -errno;
    }
    return -EFBIG;
}

int write_all(int fd, const void *data, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t n = write(fd, (const char *)data + done, length - done);

        if (n >= 0)
            done += (size_t)n;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

__attribute__((format(printf, 2, 0))) static bool
format_path(char path[static PATH_MAX], const char *format, va_list arguments) {
    int length = vsnprintf(path, PATH_MAX, format, arguments);

    return length >= 0 && length < PATH_MAX;
}

__attribute__((format(printf, 2, 0))) static int open_formatted(int flags, const char *format,
                                                                va_list arguments) {
    char path[PATH_MAX];

    if (!format_path(path, format, arguments))
        return -ENAMETOOLONG;

    int fd = open(path, flags | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : fd;
}

#define OPEN_ARGUMENTS(flags, format)                        \
    __extension__({                                          \
        va_list arguments_;                                  \
        va_start(arguments_, format);                        \
        int fd_ = open_formatted(flags, format, arguments_); \
        va_end(arguments_);                                  \
        fd_;                                                 \
    })

int open_path(int flags, const char *format, ...) {
    return OPEN_ARGUMENTS(flags, format);
}

bool path_exists(const char *format, ...) {
    char path[PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    bool fits = format_path(path, format, arguments);
    va_end(arguments);
    return fits && stat(path, &(struct stat){0}) == 0;
}

static int text_of(int fd, char **ret) {
    AUTO_BUFFER Buffer text = {0};
    int r = fd < 0 ? fd : read_all(fd, KERNEL_FILE_MAX, &text);

    if (r < 0)
        return r;
    while (text.length > 0 && isspace((unsigned char)text.data[text.length - 1]))
        text.length--;

    /* Callers keep these short texts, so return a copy rather than the buffer of a page or more. */
    char *copy = strndup(text.data, text.length);
    if (!copy)
        return -ENOMEM;
    *ret = copy;
    return 0;
}

int read_text(char **ret, const char *format, ...) {
    AUTO_CLOSE int fd = OPEN_ARGUMENTS(O_RDONLY, format);

    return text_of(fd, ret);
}

int read_integer(long long *ret, const char *format, ...) {
    AUTO_CLOSE int fd = OPEN_ARGUMENTS(O_RDONLY, format);
    AUTO_FREE char *text = NULL;
    char *end;

    int r = text_of(fd, &text);
    if (r < 0)
        return r;
    errno = 0;
    long long value = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end)
        return -EINVAL;
    *ret = value;
    return 0;
}

/* Closes the descriptor. A negative errno in its place is returned as it is. */
static int visit_entries(int descriptor, int (*visit)(const struct dirent *entry, void *userdata),
                         void *userdata) {
    AUTO_CLOSE int fd = descriptor;

    if (fd < 0)
        return fd;
    CLEANUP(closedirp) DIR *directory = fdopendir(fd);
    if (!directory)
        return -errno;
    fd = -1;

    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(directory);
        if (!entry)
            return -errno;
        if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
            continue;
        int r = visit(entry, userdata);
        if (r < 0)
            return r;
    }
}

int visit_directory(const char *path, int (*visit)(const struct dirent *entry, void *userdata),
                    void *userdata) {
    return visit_entries(open_path(O_RDONLY | O_DIRECTORY, "%s", path), visit, userdata);
}

static int add_name(const struct dirent *entry, void *names) {
    return strings_add(names, entry->d_name);
}

int list_directory(Strings *names, const char *format, ...) {
    int r = visit_entries(OPEN_ARGUMENTS(O_RDONLY | O_DIRECTORY, format), add_name, names);

    strings_sort(names);
    return r;
}

/* The kernel refuses a lease if the file is open in a conflicting way. If somebody opens it while
 * we hold the lease, the kernel signals us, so we ask for SIGURG, which is ignored by default. */
static int is_lease_refused(int fd, int type) {
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, type) < 0)
        return errno == EAGAIN ? 1 : -errno;
    (void)fcntl(fd, F_SETLEASE, F_UNLCK);
    return 0;
}

int file_has_writer(int fd) {
    return is_lease_refused(fd, F_RDLCK);
}

int file_has_other_user(int fd) {
    return is_lease_refused(fd, F_WRLCK);
}

int sealed_file(const char *name, const void *data, size_t length) {
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;

    int r = write_all(fd, data, length);
    if (r < 0)
        return r;
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    return TAKE_FD(fd);
}

size_t raise_descriptor_limit(void) {
    struct rlimit limit = {0};

    (void)getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return (size_t)MIN(limit.rlim_cur, INT32_MAX);
}
