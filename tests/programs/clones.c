/* SPDX-License-Identifier: MIT */
/* Functions that gcc -O3 takes apart. It answers each line "COMMAND COUNT" after that many calls of
 * each. */
#include <stdio.h>
#include <stdlib.h>

long weigh(long item, long factor);
long check(long item);
long split(long item);

static volatile long sink, factor_of_the_day = 5;

/* It gets a clone for the constant factor. */
__attribute__((noinline)) long weigh(long item, long factor) {
    long sum = 0;

    for (long i = 0; i < factor; i++)
        sum += item / factor + sink;
    return sum;
}

__attribute__((cold, noinline)) static void complain(long item) {
    sink = item;
}

/* It gets a cold piece. */
__attribute__((noinline)) long check(long item) {
    if (item % 2 == 0) {
        complain(item);
        complain(item + 1);
        return sink + 1;
    }
    return item;
}

#define WORK(n) sink = strtol("1", NULL, (int)(sink % 2) + (n))
#define MUCH_WORK() (WORK(2), WORK(3), WORK(4), WORK(5), WORK(6), WORK(7), WORK(8), WORK(9))

/* Their starts are inlined, and the rest becomes a part. Only the first is kept as well. */
long split(long item) {
    if (__builtin_expect(item % 4 != 0, 1))
        return 0;
    MUCH_WORK();
    MUCH_WORK();
    return sink;
}

static long dissolved(long item) {
    if (__builtin_expect(item % 4 != 0, 1))
        return 0;
    MUCH_WORK();
    MUCH_WORK();
    return sink + 1;
}

int main(void) {
    long (*volatile whole)(long) = split;
    char command[32], count[32];

    while (scanf("%31s %31s", command, count) == 2) {
        for (long i = strtol(count, NULL, 10); i > 0; i--) {
            sink = i % 2 ? weigh(i, 3) : weigh(i, factor_of_the_day);
            sink = check(i) + whole(i) + dissolved(i) + dissolved(sink);
            if (command[0] == 'i')
                sink = split(i) + split(sink);
        }
        if (puts("done") < 0 || fflush(stdout) != 0)
            return 1;
    }
    return 0;
}
