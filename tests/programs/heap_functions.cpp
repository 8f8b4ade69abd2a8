// Calls each allocation function from a function of its own: 100 times for 1,024 bytes, of which
// the last block is not freed. As a library, it does so in the function that NAME names.
#include <malloc.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

static constexpr size_t SIZE = 1024;
static constexpr std::align_val_t ALIGNED{64};
static char text[SIZE];

#define SITE(name, allocate, release)                                                              \
    extern "C" __attribute__((noinline)) void by_##name()                                          \
    {                                                                                              \
        for (int i = 0; i < 100; i++) {                                                            \
            void *volatile block = allocate;                                                       \
            if (i < 99)                                                                            \
                release;                                                                           \
        }                                                                                          \
        __asm__ volatile("# " #name);                                                              \
    }

// clang-format off
#define FOR_EACH_SITE(X) \
    X(malloc, malloc(SIZE), free(block)) \
    X(calloc, calloc(4, SIZE / 4), free(block)) \
    X(realloc, realloc(nullptr, SIZE), free(block)) \
    X(reallocarray, reallocarray(nullptr, 4, SIZE / 4), free(block)) \
    X(posix_memalign, ({ void *out; posix_memalign(&out, 64, SIZE) ? nullptr : out; }), free(block)) \
    X(aligned_alloc, aligned_alloc(64, SIZE), free(block)) \
    X(memalign, memalign(64, SIZE), free(block)) \
    X(valloc, valloc(SIZE), free(block)) \
    X(strdup, strdup(text), free(block)) \
    X(new, operator new(SIZE), operator delete(block)) \
    X(new_sized, operator new(SIZE), operator delete(block, SIZE)) \
    X(new_nothrow, operator new(SIZE, std::nothrow), operator delete(block, std::nothrow)) \
    X(new_aligned, operator new(SIZE, ALIGNED), operator delete(block, ALIGNED)) \
    X(new_aligned_sized, operator new(SIZE, ALIGNED), operator delete(block, SIZE, ALIGNED)) \
    X(new_both, operator new(SIZE, ALIGNED, std::nothrow), \
      operator delete(block, ALIGNED, std::nothrow)) \
    X(array, operator new[](SIZE), operator delete[](block)) \
    X(array_sized, operator new[](SIZE), operator delete[](block, SIZE)) \
    X(array_nothrow, operator new[](SIZE, std::nothrow), operator delete[](block, std::nothrow)) \
    X(array_aligned, operator new[](SIZE, ALIGNED), operator delete[](block, ALIGNED)) \
    X(array_aligned_sized, operator new[](SIZE, ALIGNED), operator delete[](block, SIZE, ALIGNED)) \
    X(array_both, operator new[](SIZE, ALIGNED, std::nothrow), \
      operator delete[](block, ALIGNED, std::nothrow))
// clang-format on
FOR_EACH_SITE(SITE)

// jemalloc has none, and could not free glibc's.
SITE(pvalloc, pvalloc(SIZE), (void)block)

#define CALL(name, allocate, release) by_##name();

static void call_all()
{
    memset(text, 'x', SIZE - 1);
    FOR_EACH_SITE(CALL)
    by_pvalloc();
}

static bool throws()
{
    volatile size_t too_much = SIZE_MAX / 4;
    try {
        return !operator new(too_much);
    } catch (const std::bad_alloc &) {
        return true;
    }
}

#ifdef NAME
extern "C" __attribute__((noinline)) void NAME()
{
    volatile char frame[FRAME_BYTES] = {};
    by_new();
    if (!throws() || frame[0])
        abort();
}

extern "C" void run()
{
    NAME();
    __asm__ volatile("");
}
#else
// The arguments are the number of rounds, and whether to run out of memory first.
int main(int argc, char **argv)
{
    if (argc > 2 && !throws())
        return 1;
    for (long round = strtol(argv[1], nullptr, 10); round > 0; round--)
        call_all();
}
#endif
