/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdbool.h>

/* Allows the process only the system calls that serving needs: it cannot open a file, make a
 * socket, run a program or signal another process. Other calls fail with EPERM rather than kill it,
 * since another version of a library may try one and cope with the error. */
int enter_sandbox(bool with_threads);
