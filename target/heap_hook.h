/* What the stand-ins for allocation functions are made of. While an allocator is at work no point
 * can be hit, so a function that it builds on another, as reallocarray() on realloc(), is counted
 * once. */
#pragma once

#include "allocator.h"
#include "heap.h"

/* Gives the result of `call`, which asks for `size` bytes. */
#define ALLOCATE_FOR(caller, size, call)                                                           \
    ({                                                                                             \
        uint64_t left;                                                                             \
        struct choice choice = {0};                                                                \
        if (!heap_passes(size, &left)) {                                                           \
            choice = choose(size, caller);                                                         \
            left = bytes_to_point;                                                                 \
        }                                                                                          \
        void *allocated = NULL;                                                                    \
        if (!choice.fails) {                                                                       \
            bytes_to_point = NO_POINT;                                                             \
            allocated = (call);                                                                    \
            bytes_to_point = left;                                                                 \
        }                                                                                          \
        if (choice.is_sampled)                                                                     \
            heap_report_allocation(allocated, size, choice.widening);                              \
        allocated;                                                                                 \
    })
#define ALLOCATE(size, call) ALLOCATE_FOR(__builtin_return_address(0), size, call)

struct choice {
    bool fails, is_sampled;
    unsigned widening;
};

__attribute__((noinline, unused)) static struct choice choose(size_t size, const void *caller)
{
    struct choice choice = {.fails = !allocator_find()};
    choice.is_sampled = !choice.fails && heap_choose(size, caller, &choice.widening);
    return choice;
}

/* One that overflows will fail. */
static inline size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX / 2 : total;
}

static inline bool begin_move(const void *block)
{
    bool was_sampled = is_marked(block);
    if (was_sampled)
        heap_report_change(block, HEAP_LEAVING);
    return was_sampled;
}

/* With a size of 0, NULL means that the block was freed. */
static inline void *end_move(const void *block, bool was_sampled, size_t size, void *result)
{
    if (was_sampled && !result && size)
        heap_report_change(block, HEAP_STAYED);
    return result;
}
