/* Runs a command under a profiler, and notes where the command ends and the profiler's own cost
 * begins. Usage: stopwatch FILE COMMAND...; FILE gets CPU seconds and the time of the end. */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    pid_t pid;
    int status;
    struct rusage usage;
    FILE *out = argc > 2 ? fopen(argv[1], "we") : NULL;
    if (!out || posix_spawnp(&pid, argv[2], NULL, NULL, argv + 2, environ) ||
        wait4(pid, &status, 0, &usage) != pid)
        return 1;
    double cpu = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                 (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
    fprintf(out, "%f %f\n", cpu + seconds(CLOCK_PROCESS_CPUTIME_ID), seconds(CLOCK_MONOTONIC));
    return fclose(out) || status;
}
