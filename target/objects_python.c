/* Wraps Python's allocator of small objects, through the interface that tracemalloc uses. */
#include <dlfcn.h>

#include "heap_hook.h"
#include "objects.h"

enum {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECTS = 2,
};

/* PyMemAllocatorEx. */
struct domain {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeros)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

static int (*is_initialized)(void);
static int (*add_pending_call)(int (*call)(void *), void *argument);
static void (*get_domain)(int which, struct domain *ret);
static void (*set_domain)(int which, struct domain *domain);

static void *allocate(void *context, size_t size)
{
    const struct domain *next = context;
    return ALLOCATE(size, next->allocate(next->context, size));
}

static void *allocate_zeros(void *context, size_t count, size_t size)
{
    const struct domain *next = context;
    size_t total = product(count, size);
    return ALLOCATE(total, next->allocate_zeros(next->context, count, size));
}

/* Here a size of 0 frees nothing. */
static void *reallocate(void *context, void *block, size_t size)
{
    const struct domain *next = context;
    bool was_sampled = begin_move(block);
    return end_move(block, was_sampled, size ?: 1,
                    ALLOCATE(size, next->reallocate(next->context, block, size)));
}

static void release(void *context, void *block)
{
    const struct domain *next = context;
    heap_before_free(block);
    next->release(next->context, block);
}

static int hook(void *unused)
{
    static struct domain nexts[DOMAIN_OBJECTS + 1];
    for (int which = DOMAIN_MEMORY; which <= DOMAIN_OBJECTS; which++) {
        get_domain(which, &nexts[which]);
        set_domain(which,
                   &(struct domain){&nexts[which], allocate, allocate_zeros, reallocate, release});
    }
    return 0;
}

static bool find(void)
{
    /* It came with 3.8. */
    return dlsym(RTLD_DEFAULT, "PyConfig_InitPythonConfig") &&
           (is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized")) &&
           (add_pending_call = dlsym(RTLD_DEFAULT, "Py_AddPendingCall")) &&
           (get_domain = dlsym(RTLD_DEFAULT, "PyMem_GetAllocator")) &&
           (set_domain = dlsym(RTLD_DEFAULT, "PyMem_SetAllocator"));
}

static bool ask_to_hook(void)
{
    return is_initialized() && !add_pending_call(hook, NULL);
}

const struct object_source python_objects = {find, ask_to_hook};
