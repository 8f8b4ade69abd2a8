#include "model/heap.h"

#include <stdlib.h>

static bool read_number(const struct run_info *run, const char *key, int64_t *ret)
{
    const char *text = run_info_fact(run, key);
    if (!text)
        return false;
    char *end;
    *ret = strtoll(text, &end, 10);
    return end > text && !*end && *ret >= 0 && *ret < INT64_MAX;
}

bool run_info_heap_peak(const struct run_info *run, struct heap_peak *ret)
{
    return read_number(run, FACT_HEAP_PEAK, &ret->bytes) &&
           read_number(run, FACT_HEAP_PEAK_TIME, &ret->time_ns);
}
