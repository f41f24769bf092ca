/* SPDX-License-Identifier: MIT */
/* A program with probes, which the tests build in several ways. With -DLIBRARY it is only the
 * probed part, and with -DCALLER only the rest. It answers each line "COMMAND COUNT". */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(*-reserved-identifier,cert-dcl*): sdt.h's own switch */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

void take_order(long number);
int read_semaphore(void);

#ifndef CALLER
__attribute__((section(".probes"),
               visibility("hidden"))) volatile unsigned short shop_order_semaphore;

__attribute__((noinline)) void take_order(long number) {
    if (!shop_order_semaphore)
        return;
    if (number % 3 == 0)
        DTRACE_PROBE(shop, order);
    else
        DTRACE_PROBE1(shop, order, number);
}

int read_semaphore(void) {
    return shop_order_semaphore;
}
#endif

#ifndef LIBRARY
static int can_fork(void) {
    pid_t child = fork();

    if (child == 0)
        _exit(0);
    return child > 0 && wait(NULL) == child;
}

int main(void) {
    char command[32], count[32];

    while (scanf("%31s %31s", command, count) == 2) {
        for (long i = strtol(count, NULL, 10); i > 0; i--) {
            void *volatile memory = strcmp(command, "malloc") == 0 ? malloc(1) : NULL;

            free(memory);
            take_order(i);
        }
        if (printf("%d\n", strcmp(command, "fork") == 0 ? can_fork() : read_semaphore()) < 0 ||
            fflush(stdout) != 0)
            return 1;
    }
    return 0;
}
#endif
