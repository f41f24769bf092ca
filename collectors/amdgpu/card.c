/* SPDX-License-Identifier: MIT */
#include "collectors/amdgpu/card.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

int card_find(const char *sysfs, unsigned number, Card *ret) {
    char target[PATH_MAX] = "";

    *ret = (Card){.number = number};
    (void)snprintf(ret->directory, sizeof(ret->directory), "%s/class/drm/card%u/device", sysfs,
                   number);
    if (readlink(ret->directory, target, sizeof(target) - 1) < 0)
        return -errno;
    (void)snprintf(ret->pci, sizeof(ret->pci), "%s", basename(target));
    return 0;
}

void card_read_free_counters(Card *card) {
    if (read_integer(AT_FDCWD, &card->n_free, "%s/df_cntr_avail", card->directory) < 0)
        card->n_free = -1;
}
