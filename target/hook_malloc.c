/* Stands in for the allocation functions of C. While the allocator is at work no point can be hit,
 * so a function that it builds on another, as reallocarray() on realloc(), is counted once. */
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

__attribute__((noinline)) static struct choice choose(size_t size, const void *caller)
{
    struct choice choice = {.fails = !allocator_find()};
    choice.is_sampled = !choice.fails && heap_choose(size, caller, &choice.widening);
    return choice;
}

/* One that overflows will fail. */
static size_t product(size_t count, size_t size)
{
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX / 2 : total;
}

__attribute__((noinline)) static void *malloc_at_point(size_t size, const void *caller)
{
    return ALLOCATE_FOR(caller, size, allocator.malloc(size));
}

/* The commonest call has a path of its own, which saves no more registers than it must. */
EXPORT void *malloc(size_t size)
{
    uint64_t left;
    if (!heap_passes(size, &left))
        return malloc_at_point(size, __builtin_return_address(0));
    bytes_to_point = NO_POINT;
    void *block = allocator.malloc(size);
    bytes_to_point = left;
    return block;
}

__attribute__((noinline)) static void free_sampled(void *block)
{
    heap_report_change(block, HEAP_FREED);
    allocator.free(block);
}

EXPORT void free(void *block)
{
    if (__builtin_expect(is_marked(block), 0))
        free_sampled(block);
    else
        allocator.free(block);
}

EXPORT void *calloc(size_t count, size_t size)
{
    size_t total = product(count, size);
    return ALLOCATE(total, allocator.calloc(count, size));
}

static bool begin_move(const void *block)
{
    bool was_sampled = is_marked(block);
    if (was_sampled)
        heap_report_change(block, HEAP_LEAVING);
    return was_sampled;
}

/* With a size of 0, NULL means that the block was freed. */
static void *end_move(const void *block, bool was_sampled, size_t size, void *result)
{
    if (was_sampled && !result && size)
        heap_report_change(block, HEAP_STAYED);
    return result;
}

/* It counts as a free and a new allocation, whether or not the block moves. */
EXPORT void *realloc(void *block, size_t size)
{
    bool was_sampled = begin_move(block);
    return end_move(block, was_sampled, size, ALLOCATE(size, allocator.realloc(block, size)));
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    size_t total = product(count, size);
    bool was_sampled = begin_move(block);
    return end_move(block, was_sampled, total,
                    ALLOCATE(total, allocator.reallocarray(block, count, size)));
}

EXPORT int posix_memalign(void **ret, size_t alignment, size_t size)
{
    int errnum = ENOMEM;
    ALLOCATE(size, (errnum = allocator.posix_memalign(ret, alignment, size)) ? NULL : *ret);
    return errnum;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(size, allocator.aligned_alloc(alignment, size));
}

EXPORT void *memalign(size_t alignment, size_t size)
{
    return ALLOCATE(size, allocator.memalign(alignment, size));
}

EXPORT void *valloc(size_t size)
{
    return ALLOCATE(size, allocator.valloc(size));
}

EXPORT void *pvalloc(size_t size)
{
    return ALLOCATE(size, allocator.pvalloc(size));
}
