#include "heap_marks.h"

#include <sys/mman.h>

#include "arch.h"

_Atomic uint64_t *_Atomic mark_regions[MARK_REGIONS];

static _Atomic uint64_t *add_region(_Atomic uint64_t *_Atomic *region)
{
    const size_t size = MARK_REGION_WORDS * sizeof(uint64_t);
    long address = raw_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (address < 0)
        return NULL;
    raw_syscall(SYS_madvise, address, size, MADV_NOHUGEPAGE);
    _Atomic uint64_t *ours = (void *)address, *earlier = NULL;
    if (atomic_compare_exchange_strong(region, &earlier, ours))
        return ours;
    raw_syscall(SYS_munmap, address, size);
    return earlier;
}

bool mark(const void *block)
{
    _Atomic uint64_t *words = *mark_region(block);
    if (!words && !(words = add_region(mark_region(block))))
        return false;
    atomic_fetch_or_explicit(&words[mark_word(block)], UINT64_C(1) << mark_bit(block),
                             memory_order_relaxed);
    return true;
}

void unmark(const void *block)
{
    _Atomic uint64_t *words = *mark_region(block);
    atomic_fetch_and_explicit(&words[mark_word(block)], ~(UINT64_C(1) << mark_bit(block)),
                              memory_order_relaxed);
}
