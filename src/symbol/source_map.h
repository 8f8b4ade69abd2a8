/* From an address to its source line and the calls that were inlined there, by DWARF. Each
 * compilation unit is indexed when it is first asked for. Not thread-safe. */
#pragma once

#include "elf/image.h"

enum {
    MAX_INLINE_DEPTH = 128
};

/* The strings last as long as the map, and may be NULL. */
struct source_place {
    /* Mangled, if DWARF has it so. */
    const char *function;
    const char *file;
    uint32_t line;
};

struct source_places {
    /* The function that the code belongs to, then each that is inlined into the one before. */
    struct source_place places[MAX_INLINE_DEPTH];
    size_t count;
};

struct source_map;

/* `shared` is the image that .gnu_debugaltlink names, or NULL. Both must outlive the map. `*ret`
 * is NULL if the DWARF cannot be read. */
MUST_USE struct error *source_map_create(const struct elf_image *image,
                                         const struct elf_image *shared, struct source_map **ret);
void source_map_destroy(struct source_map *map);
DEFINE_CLEANUP(struct source_map *, source_map_destroy)

/* Gives at least one place, which may be empty. */
MUST_USE struct error *source_map_find(struct source_map *map, uint64_t address,
                                       struct source_places *ret);
