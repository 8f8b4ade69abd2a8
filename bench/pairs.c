/* Prints the CPU nanoseconds of a small malloc() and free(), in the quickest of many stretches.
 * Usage: pairs STRETCHES */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    /* Enough to hold their share of samples at the default spacing. */
    PAIRS = 250000,
    HELD_BLOCKS = 16,
};

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
    static void *volatile held[HELD_BLOCKS];
    double least = 1e18;
    for (long stretch = argc > 1 ? strtol(argv[1], NULL, 10) : 1; stretch > 0; stretch--) {
        double start = cpu_ns();
        for (unsigned i = 0; i < PAIRS; i++) {
            free(held[i % HELD_BLOCKS]);
            held[i % HELD_BLOCKS] = malloc(16 + i % 4 * 16);
        }
        double used = cpu_ns() - start;
        least = used < least ? used : least;
    }
    printf("%.3f\n", least / PAIRS);
    return 0;
}
