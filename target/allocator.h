/* The allocator that the program would use without us: glibc's, or one that it is linked with or
 * preloads. */
#pragma once

#include <dlfcn.h>
#include <malloc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// clang-format off
#define FOR_EACH_C_FUNCTION(X) \
    X(free) X(malloc) X(calloc) X(realloc) X(reallocarray) X(posix_memalign) X(aligned_alloc) \
    X(memalign) X(valloc) X(pvalloc)

/* Each form of operator new and new[] by its mangled name, and an operator delete that goes with it.
 * The size is the first argument. */
#define FOR_EACH_NEW(X) \
    X(_Znwm, _ZdlPv) X(_ZnwmRKSt9nothrow_t, _ZdlPv) \
    X(_ZnwmSt11align_val_t, _ZdlPvSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, _ZdlPvSt11align_val_t) \
    X(_Znam, _ZdaPv) X(_ZnamRKSt9nothrow_t, _ZdaPv) \
    X(_ZnamSt11align_val_t, _ZdaPvSt11align_val_t) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, _ZdaPvSt11align_val_t)

/* The other ways to free. The block is the first argument. */
#define FOR_EACH_DELETE(X) \
    X(_ZdlPv) X(_ZdlPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    X(_ZdaPv) X(_ZdaPvm) X(_ZdaPvRKSt9nothrow_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdaPvmSt11align_val_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t) \
    X(free_sized) X(free_aligned_sized)
// clang-format on

/* No form has more than three arguments, all in registers, so one type passes each on. */
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

struct new_operator {
    new_function *next;
    /* It is the allocator's own, and calls none of our other stand-ins. That of the C++ library
     * calls malloc(), and is counted there. */
    bool is_counted;
};

/* Before allocator_find(), only `free` may be called. */
struct allocator {
#define DECLARE_C_FUNCTION(name) __typeof__(name) *(name);
    FOR_EACH_C_FUNCTION(DECLARE_C_FUNCTION)
#define DECLARE_NEW(name, partner) struct new_operator name;
    FOR_EACH_NEW(DECLARE_NEW)
#define DECLARE_DELETE(name) delete_function *(name);
    FOR_EACH_DELETE(DECLARE_DELETE)
};

extern __attribute__((visibility("hidden"))) struct allocator allocator;

/* Any number of times. False for a call from within itself, as by dlsym(), that comes too early:
 * that allocation has to fail. */
bool allocator_find(void);

/* Finds out which forms of operator new are counted. Once, while no point can be hit. */
void allocator_probe(void);

/* False if the executable defines malloc(), which the loader prefers to any library's. */
bool allocator_is_hooked(void);

/* Has the C++ library pass the memory that it keeps for exceptions to free(), which stays ours. */
void allocator_dismiss_reserve(void);
