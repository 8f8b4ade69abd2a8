/* A library to preload, which finds each function that it wraps at its first call. */
#include <dlfcn.h>
#include <stdlib.h>

void *malloc(size_t size)
{
    static __typeof__(malloc) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "malloc");
    return real(size);
}

void free(void *block)
{
    static __typeof__(free) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "free");
    real(block);
}
