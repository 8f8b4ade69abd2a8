/* Puts the records of several rings into order of time.
 *
 * A drain takes only what is stamped no later than a time read before it looked at any ring. So if
 * one record caused another, as a mapping does a sample in it, and the second is taken, the first
 * was committed by then and is taken too. Nothing has to be held back. */
#pragma once

#include "base/clock.h"
#include "base/macros.h"
#include "base/vec.h"

#define MAX_RING ((1U << 24) - 1)

struct pending_record {
    int64_t time_ns;
    uint32_t size;
    uint32_t ring : 24, engine : 8;
    const void *bytes;
};

typedef VEC(struct pending_record) pending_records;

/* A stamp far ahead is from another time namespace, or a lie; waiting for it would stop the ring.
 */
static inline bool record_is_due(int64_t time_ns, int64_t until_ns)
{
    return time_ns <= until_ns || time_ns > monotonic_ns();
}

static inline bool pending_add(pending_records *pending, int64_t time_ns, uint32_t ring,
                               const void *bytes, uint32_t size)
{
    return vec_push(pending, (struct pending_record){time_ns, size, ring, 0, bytes});
}

/* Each ring's records are in order already, so it merges; among equal times they keep their order.
 * False when memory runs out. */
bool pending_sort(pending_records *pending);
