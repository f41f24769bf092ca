/* SPDX-License-Identifier: MIT */
#pragma once

#include <syslog.h>

#include "base/macro.h"

/* Messages go to standard error, or to the journal with their fields if that is where standard
 * error leads. Control characters are escaped, so other people's text cannot forge a line. */

void log_open(int max_level);
int log_max_level(void);

/* For a process that must not hang, once, before it has threads. From then on, the lines that the
 * reader does not take in time are dropped and counted, and the next that it takes says so. */
void log_drop_when_blocked(void);
uint64_t log_lines_dropped(void);

/* Returns the syslog level for error, warning, notice, info or debug, and otherwise -EINVAL. */
int log_level_from_name(const char *name);

typedef struct LogField {
    const char *name;  /* NULL ends an array */
    const char *value; /* NULL leaves the field out */
} LogField;

void log_fields(int level, const LogField *fields, const char *format, ...) PRINTF(3);

#define log_error(...) log_fields(LOG_ERR, NULL, __VA_ARGS__)
#define log_warning(...) log_fields(LOG_WARNING, NULL, __VA_ARGS__)
#define log_info(...) log_fields(LOG_INFO, NULL, __VA_ARGS__)

/* Logs "MESSAGE: strerror" as an error, and returns the negative errno that it was given. */
int log_errno(int code, const char *format, ...) PRINTF(2);
