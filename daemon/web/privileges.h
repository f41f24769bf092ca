/* SPDX-License-Identifier: MIT */
#pragma once

/* Switches to the user if the process may, or to nobody if that user does not exist. Then gives up
 * every capability for good. Logs its own errors. */
int drop_privileges(const char *user);
