#include "base/vec.h"

#include <stdint.h>
#include <string.h>

#include "base/huge_pages.h"
#include "base/macros.h"

void vec_deinit(void *vec)
{
    void *items;
    memcpy(&items, vec, sizeof(items));
    free(items);
    memset(vec, 0, sizeof(VEC(char)));
}

bool vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(MAX(wanted, *capacity + *capacity / 2), 8);
    void *items;
    memcpy(&items, items_pointer, sizeof(items));
    items = reallocarray(items, grown, item_size);
    if (!items)
        return false;
    prefer_huge_pages(items);
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = grown;
    return true;
}

bool vec_grow_zeroed(void *items_pointer, size_t *count, size_t *capacity, size_t wanted,
                     size_t item_size)
{
    if (wanted > *capacity && !vec_grow(items_pointer, capacity, wanted, item_size))
        return false;
    char *items;
    memcpy(&items, items_pointer, sizeof(items));
    memset(items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return true;
}

size_t count_keys_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size) <= key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int compare_leading_keys(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}
