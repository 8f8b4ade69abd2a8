/* The argument of --from and --to. */
#pragma once

#include "model/run_info.h"

struct moment {
    enum {
        SINCE_START,
        BEFORE_END,
        SINCE_1970,
        /* Just after the samples with which the live heap is at its highest. */
        AT_HEAP_PEAK,
    } origin;
    int64_t ns;
};

/* Reads "2.5s", "-1h", "peak", or an ISO 8601 time, which is local unless it names a zone. */
bool moment_parse(const char *text, struct moment *ret);

/* The moment on the run's clock. The run has a time, for SINCE_1970 a wall clock, and for
 * AT_HEAP_PEAK a peak. */
int64_t moment_resolve(struct moment moment, const struct run_info *run);

/* "2024-05-01T12:30:00.250Z" */
struct iso_time {
    char text[40];
};
struct iso_time iso_time(int64_t ns_since_1970);
