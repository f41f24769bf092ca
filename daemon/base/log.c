/* SPDX-License-Identifier: MIT */
#include "base/log.h"

#include <sys/stat.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/text.h"

#define MESSAGE_MAX 2048
#define FIELDS_MAX 12

static const char *const level_names[] = {
    [LOG_ERR] = "error", [LOG_WARNING] = "warning", [LOG_NOTICE] = "notice",
    [LOG_INFO] = "info", [LOG_DEBUG] = "debug",
};

static int threshold = LOG_INFO;
static bool use_journal;

static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    char identity[48];
    struct stat st;

    if (!stream || fstat(STDERR_FILENO, &st) < 0)
        return false;
    (void)snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)st.st_dev,
                   (uintmax_t)st.st_ino);
    return streq(stream, identity);
}

void log_open(int max_level) {
    threshold = max_level;
    use_journal = stderr_is_journal();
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

static int send_to_journal(int level, const LogField *fields, const char *message) {
    char priority[] = {(char)('0' + level), '\0'};
    LogField all[FIELDS_MAX] = {
        {"MESSAGE", message}, {"PRIORITY", priority}, {"SYSLOG_IDENTIFIER", "pmud"}};
    struct iovec vectors[FIELDS_MAX];
    int n = 3, r = 0;

    for (; fields && fields->name && n < FIELDS_MAX; fields++)
        if (fields->value)
            all[n++] = *fields;
    for (int i = 0; i < n; i++) {
        char *text = format_text("%s=%s", all[i].name, all[i].value);

        vectors[i] = (struct iovec){text, text ? strlen(text) : 0};
        if (!text)
            r = -ENOMEM;
    }
    if (r == 0)
        r = sd_journal_sendv(vectors, n);
    for (int i = 0; i < n; i++)
        free(vectors[i].iov_base);
    return r;
}

void log_fields(int level, const LogField *fields, const char *format, ...) {
    char raw[MESSAGE_MAX], message[MESSAGE_MAX];
    int saved = errno;

    if (level > threshold)
        return;
    FORMAT_ARGUMENTS(raw, format);
    make_printable(raw, message, sizeof(message));

    if (!use_journal || send_to_journal(level, fields, message) < 0) {
        if (level <= LOG_WARNING)
            (void)fprintf(stderr, "pmud: %s: %s\n", level_names[level], message);
        else
            (void)fprintf(stderr, "pmud: %s\n", message);
    }
    errno = saved;
}

int log_errno(int code, const char *format, ...) {
    char message[MESSAGE_MAX];

    FORMAT_ARGUMENTS(message, format);
    log_error("%s: %s", message, strerror(-code));
    return code;
}
