#include "import/digest_map.h"

#include <stdlib.h>

#include "base/huge_pages.h"

static bool grow(struct digest_map *map)
{
    size_t size = map->slots ? (map->mask + 1) * 2 : 256;
    struct digest_map grown = {calloc(size, sizeof(struct digest_slot)), map->count, size - 1};
    if (!grown.slots)
        return false;
    prefer_huge_pages(grown.slots);
    for (size_t i = 0; map->slots && i <= map->mask; i++) {
        if (map->slots[i].stored)
            *digest_map_probe(&grown, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    *map = grown;
    return true;
}

bool digest_map_add(struct digest_map *map, struct digest key, uint32_t value)
{
    if ((!map->slots || map->count >= map->mask / 4 * 3) && !grow(map))
        return false;
    *digest_map_probe(map, key) = (struct digest_slot){key, value + 1};
    map->count++;
    return true;
}

void digest_map_deinit(struct digest_map *map)
{
    free(map->slots);
    *map = (struct digest_map){0};
}
