/* Chooses the allocations that are sampled.
 *
 * Each thread lays the bytes that it asks for end to end, and random points fall on that line, a
 * mean `spacing` apart. An allocation of N bytes is hit with the chance 1 - exp(-N / spacing),
 * whatever came before it, and the recorder weighs it by the inverse. Under a storm only a random
 * one in 2^widening of the hits is kept, which is weighed in the same way. */
#pragma once

#include "library.h"
#include "wire/heap.h"

/* The bytes up to the thread's next point. It starts at 0, so a thread's first call is seen. */
extern __attribute__((visibility("hidden"))) _Thread_local uint64_t bytes_to_point;

/* As `bytes_to_point`, it lets everything through. */
#define NO_POINT (UINT64_MAX / 2)

/* True if the allocation falls short of the next point. Otherwise heap_choose() must follow. */
static inline bool heap_passes(size_t size, uint64_t *ret_left)
{
    return __builtin_expect(
        !__builtin_sub_overflow(bytes_to_point, size + HEAP_SIZE_BIAS, ret_left), 1);
}

/* Whether to sample an allocation that did not pass; draws the next point. `caller` is the return
 * address of the allocation function. Leaves errno alone. */
bool heap_choose(size_t size, const void *caller, unsigned *ret_widening);

/* In a forked child, which should not repeat its parent's choices. */
void heap_choice_reset(void);
