#include "source/order.h"

#include <string.h>

static size_t run_end(const struct pending_record *records, size_t start, size_t count)
{
    size_t end = MIN(start + 1, count);
    while (end < count && records[end - 1].time_ns <= records[end].time_ns)
        end++;
    return end;
}

/* Joins the runs two by two, and returns how many that leaves. */
static size_t merge_runs(const struct pending_record *from, size_t count, struct pending_record *to)
{
    size_t runs = 0;
    for (size_t left = 0; left < count; runs++) {
        size_t middle = run_end(from, left, count), end = run_end(from, middle, count);
        size_t right = middle;
        while (left < middle && right < end)
            *to++ = from[right].time_ns < from[left].time_ns ? from[right++] : from[left++];
        to = mempcpy(to, from + left, (middle - left) * sizeof(*from));
        to = mempcpy(to, from + right, (end - right) * sizeof(*from));
        left = end;
    }
    return runs;
}

bool pending_sort(pending_records *pending)
{
    size_t count = pending->count;
    if (run_end(pending->items, 0, count) == count)
        return true;
    if (!vec_reserve(pending, 2 * count))
        return false;
    struct pending_record *here = pending->items, *spare = here + count;
    while (merge_runs(here, count, spare) > 1) {
        if (merge_runs(spare, count, here) == 1)
            return true;
    }
    memcpy(here, spare, count * sizeof(*here));
    return true;
}
