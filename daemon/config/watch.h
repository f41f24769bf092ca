/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "base/macro.h"

/* Notices edits of a configuration file and its drop-ins, however they are made: in place, by
 * rename, or by changing a symbolic link anywhere on the way to them. */

typedef struct FileWatch FileWatch;

/* Makes *watch one of this path, or frees it if the path is NULL. `changed` is called once no file
 * is open for writing and all has been quiet for a while. */
int watch_set(FileWatch **watch, sd_event *loop, const char *path, void (*changed)(void *userdata),
              void *userdata);

/* Returns false while an edit is under way. In that case `changed` will be called after it. */
bool watch_is_quiet(FileWatch *watch);
/* Treats every file as closed, in case the event for a close was missed. */
void watch_forget_writers(FileWatch *watch);
