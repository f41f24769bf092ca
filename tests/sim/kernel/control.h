/* SPDX-License-Identifier: MIT */
/* The test's commands. Each is a line of words with tabs between them, and is answered by a line of
 * numbers. The sampler settles before each command and before each answer. */
#pragma once

/* Serves commands until "boot", and then leaves the rest to a thread. */
void control_start(int socket);
