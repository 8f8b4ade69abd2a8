/* Gives each distinct run of bytes a dense id, counted from 0 in order of arrival. It serves for
 * strings and for structs without padding. A zeroed table is empty. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#define INTERN_ABSENT UINT32_MAX

struct interned {
    /* Aligned to 8 bytes, followed by a NUL, valid as long as the table. */
    const char *bytes;
    uint32_t size;
};

struct intern_table {
    VEC(struct interned) entries;
    struct intern_slot *slots;
    size_t mask;
    struct arena arena;
};

void intern_table_deinit(struct intern_table *table);

MUST_USE struct error *intern(struct intern_table *table, const void *bytes, size_t size,
                              uint32_t *ret);

/* The id of `bytes`, or INTERN_ABSENT. */
uint32_t intern_find(const struct intern_table *table, const void *bytes, size_t size);

static inline const void *intern_get(const struct intern_table *table, uint32_t id)
{
    return table->entries.items[id].bytes;
}

static inline uint32_t intern_size(const struct intern_table *table, uint32_t id)
{
    return table->entries.items[id].size;
}

static inline uint32_t intern_count(const struct intern_table *table)
{
    return table->entries.count;
}
