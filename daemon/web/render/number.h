/* SPDX-License-Identifier: MIT */
#pragma once

#include "ipc/snapshot.h"

/* Numbers as both the text formats and JSON take them. Each function writes at most NUMBER_MAX
 * bytes, without a terminator, and returns the end. */

#define NUMBER_MAX 32

/* These take a finite value. The first gives the same double back; the second at least so many
 * significant digits, up to 9. */
char *put_real(char *out, double value);
char *put_rounded(char *out, double value, int digits);
char *put_value(char *out, const SnapshotValue *value);
