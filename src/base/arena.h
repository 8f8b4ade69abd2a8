/* Memory that is handed out in pieces, never moves, and is freed at once. A zeroed one is empty. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_chunk *chunks;
    char *next;
    size_t left;
};

void arena_deinit(struct arena *arena);

/* Aligned to 8 bytes, not zeroed. NULL when memory runs out. */
void *arena_alloc(struct arena *arena, size_t size);

/* A copy of `size` bytes with a NUL after them. */
char *arena_copy(struct arena *arena, const void *bytes, size_t size);
