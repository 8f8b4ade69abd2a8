/* Maps runs of bytes to ids by 96 bits of their hash, without keeping the bytes: a look-up touches
 * one line of memory. Among a billion keys, the odds that any two are confused are 1 in 10^11.
 * A zeroed one is empty. */
#pragma once

#include <stdbool.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"

struct __attribute__((packed, aligned(4))) digest {
    uint64_t low;
    uint32_t high;
};

struct digest_slot {
    struct digest key;
    /* The value plus one; 0 marks a free slot. */
    uint32_t stored;
};

struct digest_map {
    struct digest_slot *slots;
    size_t count, mask;
};

/* The digest of what `before` stands for, followed by these bytes. It is zero for nothing. */
static inline struct digest digest_extend(struct digest before, const void *bytes, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes, size, before.low);
    return (struct digest){hash.low64 + before.high, (uint32_t)hash.high64 + before.high};
}

static inline struct digest_slot *digest_map_probe(const struct digest_map *map, struct digest key)
{
    size_t index = key.low & map->mask;
    while (map->slots[index].stored &&
           (map->slots[index].key.low != key.low || map->slots[index].key.high != key.high))
        index = (index + 1) & map->mask;
    return &map->slots[index];
}

/* The value, or MAP_ABSENT. */
static inline uint32_t digest_map_get(const struct digest_map *map, struct digest key)
{
    return map->slots ? digest_map_probe(map, key)->stored - 1 : MAP_ABSENT;
}

/* Starts to fetch the memory that a look-up will read. */
static inline void digest_map_prefetch(const struct digest_map *map, struct digest key)
{
    if (map->slots)
        __builtin_prefetch(&map->slots[key.low & map->mask]);
}

/* Adds a key that is absent. False when memory runs out. */
bool digest_map_add(struct digest_map *map, struct digest key, uint32_t value);
void digest_map_deinit(struct digest_map *map);
