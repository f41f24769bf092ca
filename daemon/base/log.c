/* SPDX-License-Identifier: MIT */
#include "base/log.h"

#include <endian.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/duration.h"
#include "base/text.h"

/* A whole line fits into PIPE_BUF, so that a pipe takes all of it or nothing. */
#define MESSAGE_MAX 2048
/* In each second, a reader that is only a little behind is waited for this long. */
#define PATIENCE (100 * MSEC)

static const char *const level_names[] = {
    [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_NOTICE] = "notice",
    [LOG_INFO] = "info", [LOG_DEBUG] = "debug",
};

static int threshold = LOG_INFO;
static bool use_journal;
static int stream = STDERR_FILENO;
static _Atomic uint64_t n_dropped;

/* Guards the three that follow. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static usec_t patience = NEVER, patience_renewed_at;
static uint64_t n_dropped_and_told;

static bool stderr_is_journal(void) {
    const char *expected = getenv("JOURNAL_STREAM");
    char identity[48];
    struct stat st;

    if (!expected || fstat(STDERR_FILENO, &st) < 0)
        return false;
    (void)snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)st.st_dev,
                   (uintmax_t)st.st_ino);
    return streq(expected, identity);
}

void log_open(int max_level) {
    threshold = max_level;
    use_journal = stderr_is_journal();
}

void log_drop_when_blocked(void) {
    struct stat st;

    patience = PATIENCE;
    /* poll() does not promise that a pipe with other writers, or a terminal, takes a whole line.
     * O_NONBLOCK on the inherited descriptor would affect all who share it, so this opens another.
     */
    if (fstat(STDERR_FILENO, &st) == 0 && (S_ISFIFO(st.st_mode) || isatty(STDERR_FILENO))) {
        AUTO_CLOSE int own = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

        if (own >= 0)
            stream = TAKE_FD(own);
    }
}

uint64_t log_lines_dropped(void) {
    return n_dropped;
}

int log_max_level(void) {
    return threshold;
}

int log_level_from_name(const char *name) {
    for (int level = LOG_ERR; level <= LOG_DEBUG; level++)
        if (streq(name, level_names[level]))
            return level;
    return -EINVAL;
}

static void make_printable(const char *text, char *out, size_t size) {
    size_t used = 0;

    while (*text && used + 5 < size) {
        size_t length = utf8_length(text);

        if (!utf8_is_printable(text)) {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text);
            text++;
        } else {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        }
    }
    out[used] = '\0';
}

/* A reader that has used up the patience earns more only by catching up. */
static bool wait_for_room(int fd) {
    struct pollfd writable = {fd, POLLOUT};
    usec_t now = now_usec();

    if (patience == NEVER)
        return true;
    if (poll(&writable, 1, 0) > 0) {
        if (now >= patience_renewed_at + SECOND) {
            patience_renewed_at = now;
            patience = PATIENCE;
        }
        return true;
    }
    bool has_room = poll(&writable, 1, (int)(patience / MSEC)) > 0;
    patience -= MIN(patience, now_usec() - now);
    return has_room;
}

/* Returns -EAGAIN if the reader is too slow. */
static int deliver(int fd, const char *data, size_t length) {
    if (!wait_for_room(fd))
        return -EAGAIN;

    ssize_t n = write(fd, data, length);
    return n < 0 ? -errno : (size_t)n < length ? -EAGAIN : 0;
}

/* The form of the journal's native protocol that takes any bytes. */
static void add_field(Buffer *entry, const char *name, const char *value) {
    uint64_t length = htole64(strlen(value));

    buffer_printf(entry, "%s\n", name);
    buffer_add(entry, &length, sizeof(length));
    buffer_printf(entry, "%s\n", value);
}

/* sd_journal_sendv() would wait for as long as journald hangs. */
static int send_to_journal(int level, const LogField *fields, const char *message) {
    static const struct sockaddr_un journal = {AF_UNIX, "/run/systemd/journal/socket"};
    AUTO_CLOSE int fd =
        socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | (patience == NEVER ? 0 : SOCK_NONBLOCK), 0);
    AUTO_BUFFER Buffer entry = {0};

    if (fd < 0 || connect(fd, (const struct sockaddr *)&journal, sizeof(journal)) < 0)
        return -errno;
    buffer_printf(&entry, "PRIORITY=%d\nSYSLOG_IDENTIFIER=pmud\n", level);
    add_field(&entry, "MESSAGE", message);
    for (; fields && fields->name; fields++)
        if (fields->value)
            add_field(&entry, fields->name, fields->value);
    return entry.failed ? -ENOMEM : deliver(fd, entry.data, entry.length);
}

static bool write_line(int level, const LogField *fields, const char *message) {
    char line[MESSAGE_MAX + sizeof("pmud: warning: \n")];

    int r = use_journal ? send_to_journal(level, fields, message) : -ENOTCONN;
    if (r >= 0 || r == -EAGAIN)
        return r >= 0;
    if (level <= LOG_WARNING)
        (void)snprintf(line, sizeof(line), "pmud: %s: %s\n", level_names[level], message);
    else
        (void)snprintf(line, sizeof(line), "pmud: %s\n", message);
    return deliver(stream, line, strlen(line)) >= 0;
}

/* Returns whether the log now tells of every line that it lacks. */
static bool tell_of_dropped_lines(void) {
    char message[96];

    if (n_dropped == n_dropped_and_told)
        return true;
    (void)snprintf(message, sizeof(message), "Lines dropped because the log was not read: %ju.",
                   (uintmax_t)(n_dropped - n_dropped_and_told));
    if (write_line(LOG_WARNING, NULL, message))
        n_dropped_and_told = n_dropped;
    return n_dropped == n_dropped_and_told;
}

void log_fields(int level, const LogField *fields, const char *format, ...) {
    char raw[MESSAGE_MAX], message[MESSAGE_MAX];
    int saved = errno;

    if (level > threshold)
        return;
    FORMAT_ARGUMENTS(raw, format);
    make_printable(raw, message, sizeof(message));

    pthread_mutex_lock(&lock);
    if (!tell_of_dropped_lines() || !write_line(level, fields, message))
        n_dropped++;
    pthread_mutex_unlock(&lock);
    errno = saved;
}

int log_errno(int code, const char *format, ...) {
    char message[MESSAGE_MAX];

    FORMAT_ARGUMENTS(message, format);
    log_error("%s: %s", message, strerror(-code));
    return code;
}
