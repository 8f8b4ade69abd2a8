/* Spins on the time stamp counter for a second under a stack of a given size, and prints the
 * microseconds for which it was interrupted. Usage: gaps STACK_BYTES [clock]
 * With "clock" it also reads the clock often, as a program that times its work does. */
#include <alloca.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A shorter gap is the loop itself; in a longer one, something else had the CPU. */
#define LEAST_US 0.5
#define MOST_US 150

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static double counts_per_us(void)
{
    double start_us = now_us();
    uint64_t start = __builtin_ia32_rdtsc();
    nanosleep(&(struct timespec){0, 100000000}, NULL);
    return (double)(__builtin_ia32_rdtsc() - start) / (now_us() - start_us);
}

__attribute__((noinline)) static double spin(double rate, bool reads_clock)
{
    const uint64_t least = (uint64_t)(LEAST_US * rate), most = (uint64_t)(MOST_US * rate);
    uint64_t lost = 0, last = __builtin_ia32_rdtsc(), end = last + (uint64_t)(1e6 * rate);
    for (unsigned round = 0; last < end; round++) {
        if (reads_clock && round % 1024 == 0)
            now_us();
        uint64_t gap = __builtin_ia32_rdtsc() - last;
        last += gap;
        lost += gap > least && gap < most ? gap : 0;
        end += gap >= most ? gap : 0;
    }
    return (double)lost / rate;
}

int main(int argc, char **argv)
{
    size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) : 1;
    char *stack = memset(alloca(size), 1, size);
    __asm__ volatile("" : : "r"(stack) : "memory");
    printf("%f\n", spin(counts_per_us(), argc > 2));
    return 0;
}
