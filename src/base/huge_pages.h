#pragma once

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* Asks for huge pages behind a large block from malloc(). In a table that is read at random,
 * finding the page otherwise costs as much as fetching the data, and more in a virtual machine. */
static inline void prefer_huge_pages(void *block)
{
    size_t size = malloc_usable_size(block);
    if (size < (4 << 20))
        return;
    /* Advice for only a part of its mapping would split that, and realloc() could not move it. */
    size_t offset = (uintptr_t)block % getpagesize();
    madvise((char *)block - offset, size + offset, MADV_HUGEPAGE);
}
