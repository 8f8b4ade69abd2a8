/* A hash map from 64-bit keys to 32-bit values, usually indices. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What map_get() gives for an absent key; it cannot be stored. */
#define MAP_ABSENT UINT32_MAX

struct __attribute__((packed, aligned(4))) map_slot {
    uint64_t key;
    /* The value plus one; 0 marks a free slot. */
    uint32_t stored;
};

struct map {
    struct map_slot *slots;
    size_t count, mask;
};

static inline uint64_t hash_u64(uint64_t key)
{
    __uint128_t product = (__uint128_t)(key ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

static inline uint64_t key_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* The slot that holds `key`, or the free one where it would go. The map has slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
    size_t index = hash_u64(key) & map->mask;
    while (map->slots[index].stored && map->slots[index].key != key)
        index = (index + 1) & map->mask;
    return &map->slots[index];
}

static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->slots ? map_probe(map, key)->stored - 1 : MAP_ABSENT;
}

/* Lets the cache misses of several lookups overlap. It is inlined by force, since GCC takes a
 * function that only prefetches for one without effect. */
__attribute__((always_inline)) static inline void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->slots)
        __builtin_prefetch(&map->slots[hash_u64(key) & map->mask]);
}

/* Adds or replaces. False when memory runs out. */
bool map_put(struct map *map, uint64_t key, uint32_t value);
/* For a key that is there; it cannot fail. */
static inline void map_replace(struct map *map, uint64_t key, uint32_t value)
{
    map_probe(map, key)->stored = value + 1;
}

void map_remove(struct map *map, uint64_t key);
void map_deinit(struct map *map);
