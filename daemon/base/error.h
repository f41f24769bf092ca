/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Why something was refused, in words for the operator. Whoever passes one in logs it. */
typedef struct Error {
    char text[1024];
} Error;

void error_format(Error *error, const char *format, ...) PRINTF(2);

/* Fills in the error, and yields -EINVAL. The arguments may include its old text. */
#define refuse(error, ...) (error_format(error, __VA_ARGS__), -EINVAL)

/* Returns the error's text, or strerror(-code) if nobody filled it in. */
const char *error_text(const Error *error, int code);
