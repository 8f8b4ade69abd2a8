#include "base/intern.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct intern_slot {
    uint32_t hash;
    /* The id plus one; 0 marks a free slot. */
    uint32_t stored;
};

void intern_table_deinit(struct intern_table *table)
{
    vec_deinit(&table->entries);
    free(table->slots);
    arena_deinit(&table->arena);
    *table = (struct intern_table){0};
}

static uint32_t hash_bytes(const void *bytes, size_t size)
{
    return size ? (uint32_t)XXH3_64bits(bytes, size) : 0;
}

static struct intern_slot *probe(const struct intern_table *table, uint32_t hash, const void *bytes,
                                 size_t size)
{
    for (size_t index = hash & table->mask;; index = (index + 1) & table->mask) {
        struct intern_slot *slot = &table->slots[index];
        if (!slot->stored)
            return slot;
        if (slot->hash != hash)
            continue;
        const struct interned *entry = &table->entries.items[slot->stored - 1];
        if (entry->size == size && (!size || !memcmp(entry->bytes, bytes, size)))
            return slot;
    }
}

static bool grow(struct intern_table *table)
{
    size_t mask = table->slots ? table->mask * 2 + 1 : 15;
    struct intern_slot *slots = calloc(mask + 1, sizeof(*slots));
    if (!slots)
        return false;
    for (size_t i = 0; table->slots && i <= table->mask; i++) {
        if (!table->slots[i].stored)
            continue;
        size_t index = table->slots[i].hash & mask;
        while (slots[index].stored)
            index = (index + 1) & mask;
        slots[index] = table->slots[i];
    }
    free(table->slots);
    table->slots = slots;
    table->mask = mask;
    return true;
}

struct error *intern(struct intern_table *table, const void *bytes, size_t size, uint32_t *ret)
{
    if (!table->slots || table->entries.count >= table->mask / 4 * 3)
        TRY_ALLOC(grow(table));
    uint32_t hash = hash_bytes(bytes, size);
    struct intern_slot *slot = probe(table, hash, bytes, size);
    if (!slot->stored) {
        TRY_ALLOC(size < UINT32_MAX && table->entries.count < INT32_MAX);
        const char *copy = arena_copy(&table->arena, bytes, size);
        TRY_ALLOC(copy && vec_push(&table->entries, (struct interned){copy, size}));
        *slot = (struct intern_slot){hash, table->entries.count};
    }
    *ret = slot->stored - 1;
    return NULL;
}

uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size)
{
    if (!table->slots)
        return INTERN_ABSENT;
    return probe(table, hash_bytes(bytes, size), bytes, size)->stored - 1;
}
