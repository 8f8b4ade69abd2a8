/* Stands in for the allocation functions of C. */
#include "heap_hook.h"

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
