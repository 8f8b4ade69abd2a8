/* Tells the recorder of sampled blocks, and of their ends. All of it leaves errno alone. */
#pragma once

#include "heap_choice.h"
#include "heap_marks.h"

/* For a block that heap_choose() has chosen. NULL is passed over. */
void heap_report_allocation(const void *block, size_t size, unsigned widening);

/* Before the allocator gets the block back, since another thread may then be given it. The block
 * is marked, or with HEAP_STAYED was until now. */
void heap_report_change(const void *block, enum heap_change change);

static inline void heap_before_free(const void *block)
{
    if (__builtin_expect(is_marked(block), 0))
        heap_report_change(block, HEAP_FREED);
}
