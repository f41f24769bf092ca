/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

/* An AMD GPU in sysfs. For worker threads. */

typedef struct Card {
    unsigned number; /* the N of cardN, and of its PMUs; it may differ after a reboot */
    char pci[32];
    char directory[4096]; /* of its PCI device */
    long long n_free;     /* of its counters, those that no program holds; negative if unknown */
} Card;

int card_find(const char *sysfs, unsigned number, Card *ret);
void card_read_free_counters(Card *card);
