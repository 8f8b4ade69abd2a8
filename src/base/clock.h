#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)

static inline int64_t timespec_ns(struct timespec time)
{
    return time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* -1 if the clock does not exist. */
static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    return clock_gettime(clock, &now) ? -1 : timespec_ns(now);
}

/* The one clock of every recording. */
static inline int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

/* The time between the kernel's ticks. */
static inline int64_t kernel_tick_ns(void)
{
    struct timespec tick;
    return clock_getres(CLOCK_MONOTONIC_COARSE, &tick) ? 10 * NS_PER_MS : timespec_ns(tick);
}

/* Reads "2.5s", "100ms", "1h30m" (units ns, us, ms, s, m, h, d) or a bare number of seconds. */
bool parse_duration(const char *text, int64_t *ret_ns);
