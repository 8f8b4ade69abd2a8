/* The names under which allocations are recorded. */
#pragma once

#include "model/run_info.h"

#define VALUE_ALLOC_SAMPLES "alloc-samples"
#define VALUE_ALLOC_SIZE "alloc-size"
/* A free is a negative amount of these two. */
#define VALUE_HEAP_LIVE_SAMPLES "heap-live-samples"
#define VALUE_HEAP_LIVE_SIZE "heap-live-size"

/* A level of one process, in bytes. */
#define READING_RESIDENT_SIZE "resident-size"

#define FACT_ALLOC_SPACING "alloc_bytes"
/* Views show these in words of their own. */
#define FACT_PEAK_PREFIX "peak."
/* The highest sum of heap-live-size, and the time of the samples that reach it. */
#define FACT_HEAP_PEAK FACT_PEAK_PREFIX "heap_live_bytes"
#define FACT_HEAP_PEAK_TIME FACT_PEAK_PREFIX "heap_live_time_ns"
/* The most that any one process was seen to have. */
#define FACT_RESIDENT_PEAK FACT_PEAK_PREFIX "resident_bytes"

/* For any of the four values, the one of its pair that is in bytes. NULL for any other. */
const char *heap_value_in_bytes(const char *name);

struct heap_peak {
    int64_t bytes, time_ns;
};

/* False if the run has none. */
bool run_info_heap_peak(const struct run_info *run, struct heap_peak *ret);
