/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Allows the process only the system calls that serving needs: it cannot open a file, make a
 * socket, run a program or signal another process. Other calls fail with EPERM rather than kill it,
 * since another version of a library may try one and cope with the error. */
int enter_sandbox(bool with_threads);

/* Switches to the user if the process may, or to nobody if that user does not exist. Then gives up
 * every capability for good. Logs its own errors. */
int drop_privileges(const char *user);
