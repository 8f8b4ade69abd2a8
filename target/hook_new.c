/* Stands in for the operators of C++, which jemalloc, tcmalloc and mimalloc serve without calling
 * malloc() and free(). An exception may pass through, so nothing is left to undo after a call. */
#include "allocator.h"
#include "heap.h"

__attribute__((noinline)) static void *new_at_point(size_t size, uintptr_t second, uintptr_t third,
                                                    const struct new_operator *form,
                                                    const void *caller)
{
    allocator_find();
    unsigned widening;
    if (!form->is_counted || !heap_choose(size, caller, &widening))
        return form->next(size, second, third);
    void *block = form->next(size, second, third);
    /* An allocator's slow path may go through malloc() after all. */
    if (!is_marked(block))
        heap_report_allocation(block, size, widening);
    return block;
}

#define DEFINE_NEW(name, partner)                                                                  \
    EXPORT void *name(size_t size, uintptr_t second, uintptr_t third)                              \
    {                                                                                              \
        uint64_t left;                                                                             \
        if (!heap_passes(size, &left))                                                             \
            return new_at_point(size, second, third, &allocator.name,                              \
                                __builtin_return_address(0));                                      \
        if (allocator.name.is_counted)                                                             \
            bytes_to_point = left;                                                                 \
        return allocator.name.next(size, second, third);                                           \
    }
FOR_EACH_NEW(DEFINE_NEW)

__attribute__((noinline)) static void delete_slowly(void *block, uintptr_t second, uintptr_t third,
                                                    delete_function *const *form)
{
    allocator_find();
    heap_before_free(block);
    (*form)(block, second, third);
}

#define DEFINE_DELETE(name)                                                                        \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third)                               \
    {                                                                                              \
        if (__builtin_expect(is_marked(block) || !allocator.name, 0))                              \
            delete_slowly(block, second, third, &allocator.name);                                  \
        else                                                                                       \
            allocator.name(block, second, third);                                                  \
    }
FOR_EACH_DELETE(DEFINE_DELETE)
