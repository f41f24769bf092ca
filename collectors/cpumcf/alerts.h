/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/resource.h"

/* The watch on measurement alerts, which all sections that count share. The kernel has no interface
 * for them, so once a second it looks at their traces: the interrupt counts, the kernel's log, and
 * the authorisations. When these change, its users have their sections discovered again.
 *
 * The argument for switching it on is a Config. */
extern const ResourceKind alert_watch_kind;

/* A descriptor of the kernel's log, at its end, or a negative errno. */
int kernel_log_open(void);
