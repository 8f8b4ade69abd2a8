/* Two processes on one CPU pass a byte to and fro through pipes. Prints the nanoseconds of a round
 * trip in the fastest tenth of its batches, which other load on the machine leaves alone. */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    BATCHES = 100,
    /* Long enough for a batch to have its share of samples and copies. */
    TRIPS = 1000,
};

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    int there[2], back[2];
    char byte = 0;
    if (sched_setaffinity(0, sizeof(one), &one) || pipe(there) || pipe(back))
        return 1;
    if (!fork()) {
        close(there[1]);
        while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
            continue;
        return 0;
    }
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();
        for (int trip = 0; trip < TRIPS; trip++) {
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
                return 1;
        }
        times[batch] = (now_ns() - start_ns) / TRIPS;
    }
    qsort(times, BATCHES, sizeof(*times), compare);
    printf("%f\n", times[BATCHES / 10]);
    return 0;
}
