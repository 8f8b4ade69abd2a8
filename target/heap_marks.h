/* The set of sampled blocks that are still allocated: one bit for each 8 bytes of the address
 * space, in a table of two levels. Only pages with a mark cost memory, at most 1/64 of the heap.
 * Any thread may call these, and none waits. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MARK_GRAIN_SHIFT = 3,
    MARK_REGION_SHIFT = 28,
    MARK_REGIONS = 1 << (47 - MARK_REGION_SHIFT),
    MARK_REGION_WORDS = 1 << (MARK_REGION_SHIFT - MARK_GRAIN_SHIFT - 6),
};

extern __attribute__((visibility("hidden"))) _Atomic uint64_t *_Atomic mark_regions[MARK_REGIONS];

static inline _Atomic uint64_t *_Atomic *mark_region(const void *block)
{
    return &mark_regions[((uintptr_t)block >> MARK_REGION_SHIFT) % MARK_REGIONS];
}

static inline uint64_t mark_word(const void *block)
{
    return ((uintptr_t)block >> (MARK_GRAIN_SHIFT + 6)) % MARK_REGION_WORDS;
}

static inline unsigned mark_bit(const void *block)
{
    return ((uintptr_t)block >> MARK_GRAIN_SHIFT) % 64;
}

static inline bool is_marked(const void *block)
{
    _Atomic uint64_t *words = atomic_load_explicit(mark_region(block), memory_order_relaxed);
    return words &&
           atomic_load_explicit(&words[mark_word(block)], memory_order_relaxed) >> mark_bit(block) &
               1;
}

/* False if there is no memory for it. */
bool mark(const void *block);
/* For one that is marked. */
void unmark(const void *block);
