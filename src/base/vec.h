/* Growable arrays of any type. A zeroed one is empty. Growth moves the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

typedef VEC(uint32_t) id_list;

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

/* These three are false when memory runs out, and then leave the array as it was. */
#define vec_reserve(vec, wanted)                                                                   \
    ((wanted) <= (vec)->capacity ||                                                                \
     vec_grow(&(vec)->items, &(vec)->capacity, (wanted), VEC_ITEM_SIZE(vec)))
#define vec_push(vec, ...)                                                                         \
    (vec_reserve(vec, (vec)->count + 1) &&                                                         \
     ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))
/* Lengthens the array to at least `wanted` items; the new ones are zero. */
#define vec_extend_to(vec, wanted)                                                                 \
    ((wanted) <= (vec)->count || vec_grow_zeroed(&(vec)->items, &(vec)->count, &(vec)->capacity,   \
                                                 (wanted), VEC_ITEM_SIZE(vec)))

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)

/* `item` is declared as a pointer to each item in turn. */
#define VEC_FOREACH(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* Takes the address of any VEC; suits CLEANUP(vec_deinit). */
void vec_deinit(void *vec);

bool vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);
bool vec_grow_zeroed(void *items_pointer, size_t *count, size_t *capacity, size_t wanted,
                     size_t item_size);

/* In an array sorted by the uint64_t that begins each item: how many items have a key <= `key`. */
size_t count_keys_up_to(const void *items, size_t count, size_t item_size, uint64_t key);

/* The last item whose leading uint64_t is <= `key`, or NULL. */
#define vec_floor(vec, key)                                                                        \
    ({                                                                                             \
        size_t floor_count =                                                                       \
            count_keys_up_to((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), (key));               \
        floor_count ? &(vec)->items[floor_count - 1] : NULL;                                       \
    })

/* Orders items by their leading uint64_t, for vec_sort(). */
int compare_leading_keys(const void *a, const void *b);
