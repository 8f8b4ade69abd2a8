/* What the profiled test programs share. Each has several scenarios, picked by its argument. */
#pragma once

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own frame and name. */
#define FRAME __attribute__((noinline, used))
/* After a call, keeps it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

#define CHECK(condition)                                                                           \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, strerror(errno));  \
            _exit(99);                                                                             \
        }                                                                                          \
    } while (0)

static inline int64_t now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/* Repeats a statement until the thread has used that much more CPU time. */
#define FOR_CPU_MS(ms)                                                                             \
    for (int64_t end_us = now_us(CLOCK_THREAD_CPUTIME_ID) + (int64_t)(ms)*1000;                    \
         now_us(CLOCK_THREAD_CPUTIME_ID) < end_us;)

#define SPIN(rounds)                                                                               \
    for (int spin_round = 0; spin_round < (rounds); spin_round++)                                  \
    STAY()

/* A macro, so that the time is the calling function's own. */
#define BURN(ms) FOR_CPU_MS(ms) SPIN(300000)

#define DEFINE_BURNER(name)                                                                        \
    FRAME void name(int ms)                                                                        \
    {                                                                                              \
        BURN(ms);                                                                                  \
        /* Keeps the compiler from merging functions that are alike. */                            \
        __asm__ volatile("# " #name);                                                              \
    }

struct scenario {
    const char *name;
    void (*run)(char **arguments);
};

#define SCENARIO(name)                                                                             \
    {                                                                                              \
#name, name                                                                                \
    }

#define DEFINE_MAIN(...)                                                                           \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        static const struct scenario scenarios[] = {__VA_ARGS__, {0}};                             \
        const struct scenario *scenario = scenarios;                                               \
        while (scenario->name && (argc < 2 || strcmp(scenario->name, argv[1]) != 0))               \
            scenario++;                                                                            \
        CHECK(scenario->name);                                                                     \
        scenario->run(argv + 2);                                                                   \
        return 0;                                                                                  \
    }

static inline int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}
