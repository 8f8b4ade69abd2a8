#include "model/heap.h"

#include <stdlib.h>
#include <string.h>

const char *heap_value_in_bytes(const char *name)
{
    if (!strcmp(name, VALUE_ALLOC_SAMPLES) || !strcmp(name, VALUE_ALLOC_SIZE))
        return VALUE_ALLOC_SIZE;
    if (!strcmp(name, VALUE_HEAP_LIVE_SAMPLES) || !strcmp(name, VALUE_HEAP_LIVE_SIZE))
        return VALUE_HEAP_LIVE_SIZE;
    return NULL;
}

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
